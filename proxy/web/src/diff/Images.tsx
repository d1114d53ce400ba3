// A changed image, before and after. In an `img`, an SVG file runs no script and loads nothing.

import { useQuery } from "@tanstack/react-query";
import { useState } from "react";

import { fileQuery, type Range } from "../api/queries";
import type { DiffFile, Side } from "../api/types";
import { size } from "../controls/format";
import { RefusalNotice } from "../controls/Notice";

const SUBTYPES = new Map(
  Object.entries({
    avif: "avif",
    bmp: "bmp",
    gif: "gif",
    ico: "x-icon",
    jpeg: "jpeg",
    jpg: "jpeg",
    png: "png",
    svg: "svg+xml",
    webp: "webp",
  }),
);

const subtypeOf = (path: string) => SUBTYPES.get(path.split(".").at(-1)!.toLowerCase());

export const isImage = (file: { path: string }) => Boolean(subtypeOf(file.path));

export function Images({ range, file }: { range: Range; file: DiffFile }) {
  return (
    <div className="images">
      {file.status !== "added" && (
        <Image
          name="Before"
          range={range}
          path={file.oldPath ?? file.path}
          side="old"
          bytes={file.oldSizeBytes}
        />
      )}
      {file.status !== "deleted" && (
        <Image name="After" range={range} path={file.path} side="new" bytes={file.sizeBytes} />
      )}
    </div>
  );
}

type ImageProps = { name: string; range: Range; path: string; side: Side; bytes?: number | null };

export function Image({ name, range, path, side, bytes }: ImageProps) {
  const { data, error } = useQuery(fileQuery(range, path, side));
  const [measure, setMeasure] = useState("");
  const [broken, setBroken] = useState(false);
  const body =
    data && (data.encoding === "base64" ? `;base64,${data.content}` : `,${encodeURIComponent(data.content)}`);
  return (
    <figure>
      <figcaption>
        <strong>{name}</strong>{" "}
        <span className="muted">
          {measure}
          {size(bytes ?? 0)}
        </span>
      </figcaption>
      <RefusalNotice refusal={error} />
      {broken && <p className="muted">It cannot be shown as an image.</p>}
      {body && !broken && (
        <img
          alt={name}
          src={`data:image/${subtypeOf(path)}${body}`}
          onError={() => setBroken(true)}
          onLoad={({ currentTarget: image }) =>
            setMeasure(`${image.naturalWidth} × ${image.naturalHeight} · `)
          }
        />
      )}
    </figure>
  );
}
