// CodeMirror over one buffer. It loads when the first file is opened.

import { defaultKeymap, history, historyKeymap, indentWithTab, isolateHistory } from "@codemirror/commands";
import {
  bracketMatching,
  indentOnInput,
  indentUnit,
  LanguageDescription,
  syntaxHighlighting,
} from "@codemirror/language";
import { languages } from "@codemirror/language-data";
import { search, searchKeymap } from "@codemirror/search";
import { type ChangeSpec, Compartment, EditorState, StateEffect } from "@codemirror/state";
import {
  Decoration,
  EditorView,
  highlightActiveLine,
  highlightSpecialChars,
  keymap,
  lineNumbers,
  MatchDecorator,
} from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import { diffLines } from "diff";

import syntax from "../../diff/syntax.css?inline";
import type { Buffers } from "./buffers";
import look from "./codemirror.css?inline";
import { MARKER } from "./text";

const MOST_EDITS = 1000;

const sheet = new CSSStyleSheet();
sheet.replaceSync(syntax + look);

const markers = new MatchDecorator({
  regexp: new RegExp(MARKER, "g"),
  decorate: (add, from) => add(from, from, Decoration.line({ class: "clash-marker" })),
});
const clashMarkers = EditorView.decorations.of((view) => markers.createDeco(view));

export function mount(host: HTMLElement, buffers: Buffers, path: string) {
  // In a shadow root CodeMirror adopts its style sheet. Elsewhere it writes a `style` element, which the policy forbids.
  const root = host.shadowRoot ?? host.attachShadow({ mode: "open" });
  let shown = buffers.get(path)!.text;
  const lock = new Compartment();
  const view = new EditorView({
    parent: root,
    root,
    doc: shown,
    scrollTo: EditorView.scrollIntoView(Math.max(0, shown.search(MARKER)), { yMargin: 60 }),
    extensions: [
      lock.of([]),
      lineNumbers(),
      highlightActiveLine(),
      highlightSpecialChars(),
      history(),
      search({ top: true }),
      bracketMatching(),
      indentOnInput(),
      indentUnit.of(/^(\t| {4}| {2})(?=\S)/m.exec(shown)?.[1] ?? "  "),
      syntaxHighlighting(classHighlighter),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({
        "aria-label": path,
        "aria-description": "Tab indents. Press Escape and then Tab to leave.",
        tabindex: "0",
      }),
      keymap.of([
        { key: "Mod-s", run: () => (void buffers.save(path), true) },
        ...defaultKeymap,
        ...historyKeymap,
        ...searchKeymap,
        indentWithTab,
      ]),
      EditorView.domEventHandlers({ beforeinput: typeOverSelection }),
      clashMarkers,
      EditorView.updateListener.of(({ docChanged, state }) => {
        if (docChanged && state.doc.toString() !== shown) buffers.type(path, (shown = state.doc.toString()));
      }),
    ],
  });
  if (!root.adoptedStyleSheets.includes(sheet)) root.adoptedStyleSheets.push(sheet);
  // On a phone the keyboard would cover the file.
  if (matchMedia("(pointer: fine)").matches) view.focus();

  void LanguageDescription.matchFilename(languages, path.split("/").at(-1)!)
    ?.load()
    .then((language) => view.dispatch({ effects: StateEffect.appendConfig.of(language) }));
  // At once, and not through React, so that no key falls between a merge and its showing.
  const unwatch = buffers.watch(() => {
    const { text } = buffers.get(path)!;
    if (text === shown) return;
    const changes = changesBetween(shown, text);
    shown = text;
    view.dispatch({ changes, annotations: isolateHistory.of("full") });
  });

  return {
    lock: (locked: boolean) => view.dispatch({ effects: lock.reconfigure(EditorState.readOnly.of(locked)) }),
    end() {
      unwatch();
      view.destroy();
    },
  };
}

/** Left to itself, Chromium carries the selection's colours over as inline styles, which the policy forbids. */
function typeOverSelection({ inputType, data, isComposing }: InputEvent, view: EditorView) {
  const { state } = view;
  if (inputType !== "insertText" || !data || isComposing || state.readOnly || state.selection.main.empty)
    return false;
  view.dispatch(state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
  return true;
}

/** Only the lines that differ, so that the cursor stays where it is. */
function changesBetween(old: string, now: string): ChangeSpec {
  const parts = diffLines(old, now, { maxEditLength: MOST_EDITS });
  if (!parts) return { from: 0, to: old.length, insert: now };
  let at = 0;
  return parts.flatMap(({ value, added, removed }) => {
    if (added) return { from: at, insert: value };
    at += value.length;
    return removed ? { from: at - value.length, to: at } : [];
  });
}
