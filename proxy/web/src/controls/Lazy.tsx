// Renders long content only as the reader comes near it, so that its size cannot freeze the page.

import { type ReactNode, useEffect, useRef, useState } from "react";

const CHUNK_ITEMS = 100;
/** The height of a line of code, as theme.css sets it. */
const ROW_PX = 20;
const NEAR = { rootMargin: "800px", scrollMargin: "800px" };

/** `near` turns true once the element has come near the screen, or `already` has been true, and stays so. */
export function useNear<E extends Element>(already = false) {
  const element = useRef<E>(null);
  const [near, setNear] = useState(already);
  if (already && !near) setNear(true);
  useEffect(() => {
    if (near) return;
    const observer = new IntersectionObserver(
      (seen) => seen.some((it) => it.isIntersecting) && setNear(true),
      NEAR,
    );
    observer.observe(element.current!);
    return () => observer.disconnect();
  }, [near]);
  return [element, near] as const;
}

/** `rows` is an estimate, which holds the space until the content is rendered. */
export function Lazy({ rows, eager, children }: { rows: number; eager: boolean; children: () => ReactNode }) {
  const [box, near] = useNear<HTMLDivElement>(eager);
  return (
    <div ref={box} style={{ minHeight: near ? 0 : rows * ROW_PX }}>
      {near && children()}
    </div>
  );
}

type RowsProps<T> = {
  items: T[];
  /** How many rows to render at once. */
  eagerRows: number;
  /** The index of an item to render wherever it is. */
  wanted?: number;
  rowsOf?: (item: T) => number;
  row: (item: T, index: number) => ReactNode;
};

export function LazyRows<T>({ items, eagerRows, wanted = -1, rowsOf = () => 1, row }: RowsProps<T>) {
  const chunks: ReactNode[] = [];
  for (let above = 0; chunks.length * CHUNK_ITEMS < items.length;) {
    const start = chunks.length * CHUNK_ITEMS;
    const slice = items.slice(start, start + CHUNK_ITEMS);
    const rows = slice.reduce((sum, item) => sum + rowsOf(item), 0);
    const eager = above < eagerRows || (wanted >= start && wanted < start + CHUNK_ITEMS);
    chunks.push(
      <Lazy key={start} rows={rows} eager={eager}>
        {() => slice.map((item, at) => row(item, start + at))}
      </Lazy>,
    );
    above += rows;
  }
  return chunks;
}
