// A preview in a sandboxed frame. A width that does not fit is kept, and scaled down.

import { useMutation, useQuery } from "@tanstack/react-query";
import { type ReactNode, useEffect, useRef, useState } from "react";

import { previewLink, previewLinkQuery } from "../api/queries";
import type { NewPreviewLink } from "../api/types";
import { RefusalNotice } from "../controls/Notice";

type Props = {
  jobId: string;
  to: NewPreviewLink;
  /** The frame loads again when this changes. */
  version?: string;
  title: string;
  label: ReactNode;
  /** 0 takes the room that there is. */
  width: number;
};

export const WIDTHS = [
  { value: 0, label: "Fit" },
  { value: 390, label: "Phone" },
  { value: 820, label: "Tablet" },
  { value: 1280, label: "Desktop" },
];

export function Frame({ jobId, to, version, title, label, width }: Props) {
  const link = useQuery(previewLinkQuery(jobId, to, version));
  // A tab cannot use the frame's cookie, and the frame's link may have expired.
  const newTab = useMutation({
    mutationFn: () => previewLink(jobId, to),
    onSuccess: ({ url }) => open(url, "_blank", "noreferrer"),
  });
  const stage = useRef<HTMLDivElement>(null);
  const [room, setRoom] = useState(0);
  useEffect(() => {
    const observer = new ResizeObserver(([box]) => setRoom(box!.contentRect.width));
    observer.observe(stage.current!);
    return () => observer.disconnect();
  }, []);
  const scale = room > 0 && width > room ? room / width : 1;

  return (
    <>
      <div className="frame-bar">
        {label}
        {scale < 1 && <span className="muted">at {Math.round(scale * 100)}%</span>}
        <button className="quiet push-right" onClick={() => link.refetch()}>
          Reload
        </button>
        <button className="quiet" onClick={() => newTab.mutate()}>
          Open in a new tab
        </button>
      </div>
      <RefusalNotice refusal={link.error ?? newTab.error} />
      <div className="stage" ref={stage}>
        {link.data && (
          <iframe
            key={link.dataUpdatedAt}
            title={title}
            src={link.data.url}
            style={{ width: width || "100%", height: `${100 / scale}%`, scale }}
            // `allow-same-origin` keeps the preview's own origin, which is never this page's.
            sandbox="allow-scripts allow-forms allow-same-origin"
          />
        )}
      </div>
    </>
  );
}
