// A button that asks before it acts.

import { type ComponentProps, type ReactNode, useId, useRef } from "react";

type Props = Omit<ComponentProps<"button">, "title"> & {
  label: string;
  title: string;
  /** Left out, the dialog only informs. */
  confirm?: { label: string; danger?: boolean; act: (fields: Record<string, string>) => void };
  children: ReactNode;
};

export function Dialog({ label, title, confirm, children, ...button }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  return (
    <>
      <button type="button" {...button} onClick={() => dialog.current!.showModal()}>
        {label}
      </button>
      <dialog ref={dialog} aria-labelledby={id}>
        <form method="dialog" onSubmit={({ currentTarget }) => confirm?.act(fieldsOf(currentTarget))}>
          <h2 id={id}>{title}</h2>
          {children}
          <div className="buttons">
            <button type="button" onClick={() => dialog.current!.close()}>
              {confirm ? "Cancel" : "Close"}
            </button>
            {confirm && (
              <button className={confirm.danger ? "primary danger" : "primary"}>{confirm.label}</button>
            )}
          </div>
        </form>
      </dialog>
    </>
  );
}

/** The fields that were filled in. */
export const fieldsOf = (form: HTMLFormElement) =>
  Object.fromEntries([...new FormData(form)].filter(([, value]) => value)) as Record<string, string>;
