// One of a few options, as tabs or as a row of segments. Radio buttons bring the keyboard's handling with them.

import { type ReactNode, useId } from "react";

export type Option<T> = { value: T; label: ReactNode; shortcut?: string };

type Props<T> = {
  label: string;
  look?: "tabs" | "segments";
  options: Option<T>[];
  value: T;
  choose: (value: T) => void;
};

export function Choice<T extends string | number>({
  label,
  look = "segments",
  options,
  value,
  choose,
}: Props<T>) {
  const name = useId();
  return (
    <div className={`choice ${look}`} role="radiogroup" aria-label={label}>
      {options.map((option) => (
        <label key={option.value}>
          <input
            type="radio"
            name={name}
            checked={option.value === value}
            aria-keyshortcuts={option.shortcut}
            onChange={() => choose(option.value)}
          />
          {option.label}
        </label>
      ))}
    </div>
  );
}
