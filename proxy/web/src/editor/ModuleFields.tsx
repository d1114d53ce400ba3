// Which module a new job is for and, for a new one, its name and its template's options.

import { useQuery } from "@tanstack/react-query";

import { modulesQuery } from "../api/queries";
import type { NewJob, TemplateOption } from "../api/types";
import { Field } from "../controls/Field";
import { RefusalNotice } from "../controls/Notice";

type Value = string | number | boolean | undefined;

/** With a template, `name` is that of a new module. */
export type ModuleChoice = { name?: string; template?: string; options?: Record<string, Value> };

type Props = { project: string; choice: ModuleChoice; choose: (choice: ModuleChoice) => void };

export const toRequest = ({ name, template, options }: ModuleChoice): Partial<NewJob> =>
  template ? { module: name?.trim() ?? "", scaffold: { template, options } } : { module: name };

export function ModuleSelect({ project, choice, choose }: Props) {
  const { data } = useQuery(modulesQuery(project));
  if (!data?.solution) return null;
  const value = JSON.stringify(choice.template ? { template: choice.template } : choice);
  const option = (label: string, stands: ModuleChoice) => (
    <option key={label} value={JSON.stringify(stands)}>
      {label}
    </option>
  );
  return (
    <Field label="Module">
      <select value={value} onChange={(event) => choose(JSON.parse(event.target.value))}>
        {option("The whole project", {})}
        {data.modules.map(({ name }) => option(name, { name }))}
        {Object.keys(data.templates).map((template) => option(`New, from ${template}`, { template }))}
      </select>
    </Field>
  );
}

export function ModuleFields({ project, choice, choose }: Props) {
  const { data, error } = useQuery(modulesQuery(project));
  const template = choice.template && data?.templates[choice.template];
  if (!template) return <RefusalNotice refusal={error} />;
  return (
    <div className="stack" role="group" aria-label="New module">
      {template.description && <p className="muted">{template.description}</p>}
      <div className="fields">
        <Field label="Name of the new module">
          <input
            spellCheck={false}
            value={choice.name ?? ""}
            onChange={(event) => choose({ ...choice, name: event.target.value })}
          />
        </Field>
        {Object.entries(template.options ?? {}).map(([name, option]) => (
          <Option
            key={name}
            label={option.description ? `${name}: ${option.description}` : name}
            option={option}
            value={choice.options?.[name]}
            set={(value) => choose({ ...choice, options: { ...choice.options, [name]: value } })}
          />
        ))}
      </div>
    </div>
  );
}

type OptionProps = { label: string; option: TemplateOption; value: Value; set: (value: Value) => void };

function Option({ label, option, value, set }: OptionProps) {
  const preset = option.default as Value;
  if (option.type === "bool" && preset !== undefined) {
    return (
      <label className="check">
        <input
          type="checkbox"
          checked={Boolean(value ?? preset)}
          onChange={(event) => set(event.target.checked)}
        />
        {label}
      </label>
    );
  }
  const choices: Value[] | undefined = option.type === "bool" ? [true, false] : option.choices;
  const typed = (text: string) => (option.type === "integer" ? Number(text) : text);
  return (
    <Field label={option.required ? `${label} (required)` : label}>
      {choices ? (
        <select
          value={String(value ?? preset ?? "")}
          onChange={(event) => set(choices.find((it) => String(it) === event.target.value))}
        >
          {preset === undefined && <option />}
          {choices.map((it) => (
            <option key={String(it)}>{String(it)}</option>
          ))}
        </select>
      ) : (
        <input
          type={option.type === "integer" ? "number" : "text"}
          placeholder={String(preset ?? "")}
          value={String(value ?? "")}
          onChange={(event) => set(event.target.value ? typed(event.target.value) : undefined)}
        />
      )}
    </Field>
  );
}
