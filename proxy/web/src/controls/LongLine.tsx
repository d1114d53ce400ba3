// One line of code or output. A minified file can be one line of megabytes, so a long one opens in steps.

import { useState } from "react";

import { count } from "./format";
import { Text } from "./Text";

export const FIRST_CHARACTERS = 1000;

export function LongLine({ children: text }: { children: string }) {
  const [limit, setLimit] = useState(FIRST_CHARACTERS);
  return (
    <>
      <Text>{text.slice(0, limit)}</Text>
      {text.length > limit && (
        <button className="more" onClick={() => setLimit(limit * 10)}>
          {count(text.length - limit, "more character")}
        </button>
      )}
    </>
  );
}
