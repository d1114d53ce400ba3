// Renders long content only as the reader comes near it, so that its size cannot freeze the page.

import { type ReactNode, useEffect, useRef, useState } from "react";

const CHUNK_ROWS = 100;
/** The height of a line of code, as theme.css sets it. */
const ROW_PX = 20;
const NEAR = { rootMargin: "1200px", scrollMargin: "1200px" };

type Props = { rows: number; eager: boolean; id?: string; children: ReactNode };

/** `rows` is an estimate, which holds the space until the content is rendered. */
export function Lazy({ rows, eager, id, children }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const [shown, setShown] = useState(eager);
  useEffect(() => {
    if (shown) return;
    const observer = new IntersectionObserver((seen) => setShown(seen.some((it) => it.isIntersecting)), NEAR);
    observer.observe(box.current!);
    return () => observer.disconnect();
  }, [shown]);
  return (
    <div ref={box} id={id} tabIndex={id ? -1 : undefined} style={{ minHeight: shown ? 0 : rows * ROW_PX }}>
      {shown && children}
    </div>
  );
}

type RowsProps<T> = { items: T[]; eagerRows: number; row: (item: T, index: number) => ReactNode };

export function LazyRows<T>({ items, eagerRows, row }: RowsProps<T>) {
  return Array.from({ length: Math.ceil(items.length / CHUNK_ROWS) }, (_, chunk) => {
    const start = chunk * CHUNK_ROWS;
    const slice = items.slice(start, start + CHUNK_ROWS);
    return (
      <Lazy key={chunk} rows={slice.length} eager={start < eagerRows}>
        <Rows items={slice} row={(item, at) => row(item, start + at)} />
      </Lazy>
    );
  });
}

/** A component of its own, so that `row` runs only for the chunks that are shown. */
function Rows<T>({ items, row }: Omit<RowsProps<T>, "eagerRows">) {
  return items.map(row);
}
