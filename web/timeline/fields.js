// The forms above and below the lanes. What is typed is stored as it is, for Python to judge.

import { element } from "../dom.js";

const text = (typed) => typed;
const number = (typed) => (/^\d{1,15}(\.\d{0,15})?$/.test(typed.trim()) ? Number(typed) : typed);

function box(typed) {
  const sides = typed.split(/[\s,]+/).filter(Boolean).map(Number);
  return sides.length === 4 && sides.every(Number.isFinite) ? sides : typed;
}

// `share` is a field's part of its row.
export const SCENE_FIELDS = [[
  { label: "Name", path: ["name"], share: 3, placeholder: "scene" },
  { label: "Seconds", path: ["seconds"], read: number },
  { label: "Fps", path: ["picture", "fps"], read: number, placeholder: "25" },
  { label: "Width", path: ["picture", "width"], read: number, placeholder: "768" },
  { label: "Height", path: ["picture", "height"], read: number, placeholder: "448" },
  { label: "Seed", path: ["seed"], read: number, placeholder: "42" },
], [
  {
    label: "Picture",
    path: ["picture", "prompt"],
    tag: "textarea",
    share: 6,
    placeholder: "What is seen",
  },
  { label: "Still", path: ["picture", "image"], share: 2, placeholder: "none" },
  { label: "Clip", path: ["picture", "clip"], share: 2, placeholder: "none" },
]];

export const SOURCE_FIELDS = [[
  { label: "Source", path: ["name"], share: 2 },
  { label: "Kind", path: ["kind"], tag: "select", share: 2 },
  { label: "Visible as", path: ["visible"], share: 3, placeholder: "who makes the sound" },
  { label: "Box", path: ["box"], read: box, share: 3, placeholder: "left, top, right, bottom" },
], [
  {
    label: "Sound",
    path: ["prompt"],
    tag: "textarea",
    share: 5,
    placeholder: "This sound alone. Put spoken words in quotes.",
  },
  { label: "Line", path: ["line"], tag: "textarea", share: 4, placeholder: "Select a window" },
  { label: "Recording", path: ["recording"], share: 3, placeholder: "none" },
]];

export class Form {
  #fields = [];

  /** `onEdit(path, value, finished)` gets undefined for a field that was emptied. */
  constructor(rows, onEdit) {
    const row = (fields) => element("div.fields", {}, ...fields.map((f) => this.#add(f, onEdit)));
    this.element = element("div.form", {}, ...rows.map(row));
  }

  #add({ label, path, tag = "input", read = text, share = 1, placeholder }, onEdit) {
    const input = element(tag, { name: path.join("."), ...(placeholder && { placeholder }) });
    const edit = (finished) => () =>
      onEdit(path, input.value ? read(input.value) : undefined, finished);
    Object.assign(input, { oninput: edit(false), onchange: edit(true), spellcheck: false });
    const fault = element("span.fault", { role: "alert" });
    this.#fields.push({ path, input, fault });
    const caption = element("span.caption", {}, label);
    return element("label.field", { vars: { share } }, caption, input, fault);
  }

  input(name) {
    return this.#fields.find((field) => field.input.name === name).input;
  }

  /** Shows the data, and gives the faults that no field here is the place for. */
  show(data, faults, typing) {
    const homeless = new Set(faults);
    for (const { path, input, fault } of this.#fields) {
      const value = path.reduce((inside, key) => inside?.[key], data) ?? "";
      if (input !== typing) input.value = Array.isArray(value) ? value.join(", ") : value;
      const own = faults.filter((each) => path.every((key, at) => each.path[at] === key));
      own.forEach((each) => homeless.delete(each));
      fault.textContent = own.map((each) => each.message).join(" ");
      input.ariaInvalid = `${own.length > 0}`;
    }
    return [...homeless];
  }
}

export function assign(data, [key, ...rest], value) {
  if (rest.length) assign(data[key] ||= {}, rest, value);
  else if (value === undefined) delete data[key];
  else data[key] = value;
}
