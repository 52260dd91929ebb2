const WIDTH = 96;

/** JSON in which whatever fits on a line stays on one. A Map is written as an object. */
export function written(value, indent = "") {
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const inner = `${indent}  `;
  const [open, close] = Array.isArray(value) ? "[]" : "{}";
  const parts = Array.isArray(value)
    ? value.map((each) => written(each, inner))
    : [...(value instanceof Map ? value : Object.entries(value))]
      .filter(([, each]) => each !== undefined)
      .map(([key, each]) => `${JSON.stringify(key)}: ${written(each, inner)}`);
  const line = open + parts.join(", ") + close;
  if (indent.length + line.length <= WIDTH && !line.includes("\n")) return line;
  return `${open}\n${inner}${parts.join(`,\n${inner}`)}\n${indent}${close}`;
}
