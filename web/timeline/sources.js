// Changes to a scene document's sources. Nothing here touches the DOM.

const isSpan = (span) => Array.isArray(span) && span.length === 2 && span.every(Number.isFinite);

/** A source's windows, or null if Python could not read them. Those are mended as text. */
export function windowsOf(source) {
  const windows = source.windows || [];
  return Array.isArray(windows) && windows.every(isSpan) ? windows : null;
}

/** Replaces the window at an index, or with -1 adds one. Gives the first new one's index. */
export function replaceWindow(source, index, spans) {
  const texts = source.window_texts?.length ? source.window_texts : null;
  const added = spans.map((span, part) => ({ span, text: (!part && texts?.[index]) || "" }));
  const rows = windowsOf(source)
    .map((span, at) => ({ span, text: texts?.[at] ?? "" }))
    .filter((_, at) => at !== index)
    .concat(added)
    .sort((a, b) => a.span[0] - b.span[0] || a.span[1] - b.span[1]);
  source.windows = rows.map((row) => row.span);
  if (texts) source.window_texts = rows.map((row) => row.text);
  return rows.indexOf(added[0]);
}

/** From then on the windows hold all the lines. `reading` is Python's of the source as it was. */
export function setLine(source, index, line, reading) {
  const quotes = source.prompt === reading.prompt && reading.prompt !== reading.bare;
  const texts = quotes || !source.window_texts?.length ? reading.lines : source.window_texts;
  source.window_texts = texts.with(index, line);
  if (quotes) source.prompt = reading.bare;
}

export function newSource(sources) {
  let number = sources.length + 1;
  while (sources.some((source) => source.name === `source ${number}`)) number++;
  return { name: `source ${number}`, prompt: "" };
}

/** The scene with the late choices of the mixer and the tracker, which are Maps by name. */
export function withOverrides(scene, channels, corrections) {
  const sources = scene.sources.map((source) => ({
    ...source,
    gain: channels?.get(source.name)?.gain ?? source.gain,
    ...corrections?.get(source.name),
  }));
  return { ...scene, sources };
}
