// Arithmetic on a source's windows: [start, end] in seconds, in order. Nothing here touches the DOM.
// `clip` is { frames, fps }. What an edit sets lands on a frame, and stops at the neighbours.

const frameAt = (seconds, clip) => Math.round(seconds * clip.fps);
const timeOf = (frame, clip) => Number((frame / clip.fps).toFixed(4));
export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

export const snapped = (seconds, clip) =>
  timeOf(clamp(frameAt(seconds, clip), 0, clip.frames), clip);

/** The first and last frame that a span can reach.
 * Windows that overlap it do not stop it, nor does the end of a clip that it overhangs already. */
function room(windows, [start, end], clip) {
  const slack = 0.01; // of a frame, for times that were rounded when written
  const before = windows.filter((other) => other[1] <= start).map((other) => other[1] * clip.fps);
  const after = windows.filter((other) => other[0] >= end).map((other) => other[0] * clip.fps);
  return [
    Math.ceil(Math.max(0, ...before) - slack) + 0,
    Math.floor(Math.min(Math.max(clip.frames, end * clip.fps), ...after) + slack),
  ];
}

export function moved(windows, index, by, clip) {
  const [start, end] = windows[index];
  const [low, high] = room(windows, windows[index], clip);
  if (high <= low) return windows[index];
  const length = clamp(frameAt(end - start, clip), 1, high - low);
  const first = clamp(frameAt(start + by, clip), low, high - length);
  return [timeOf(first, clip), timeOf(first + length, clip)];
}

/** All the windows moved together, as far as the clip allows. */
export function shifted(windows, by, clip) {
  const whole = [windows[0][0], Math.max(...windows.map((span) => span[1]))];
  const step = moved([whole], 0, by, clip)[0] - whole[0];
  return windows.map((span) => span.map((time) => timeOf(frameAt(time + step, clip), clip)));
}

/** With one edge, 0 for the start or 1 for the end, put at a time. A frame is always left. */
export function resized(windows, index, edge, to, clip) {
  const [start, end] = windows[index];
  const [low, high] = room(windows, windows[index], clip);
  const frame = edge
    ? Math.max(Math.min(frameAt(to, clip), high), frameAt(start, clip) + 1)
    : clamp(frameAt(to, clip), low, frameAt(end, clip) - 1);
  const span = windows[index].with(edge, timeOf(frame, clip));
  return span[0] < span[1] ? span : windows[index];
}

/** A new window from one time toward another, or null where there is no room for a frame. */
export function drawn(windows, from, to, clip) {
  if (windows.some(([start, end]) => start <= from && from < end)) return null;
  const [low, high] = room(windows, Array(2).fill(Math.min(from, clip.frames / clip.fps)), clip);
  const frames = [from, to].map((time) => clamp(frameAt(time, clip), low, high));
  const [first, last] = frames.sort((a, b) => a - b);
  return first < last ? [timeOf(first, clip), timeOf(last, clip)] : null;
}

/** A window cut in two at a time, or in its middle if that lies outside it. */
export function halves([start, end], at, clip) {
  const inside = (time) => start < time && time < end;
  const cut = [at, (start + end) / 2].map((time) => snapped(time, clip)).find(inside);
  return cut === undefined ? [[start, end]] : [[start, cut], [cut, end]];
}

/** A round number of seconds between a ruler's labels, at least `least`. */
export function tickStep(least) {
  const steps = [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800];
  return steps.find((step) => step >= least) ?? 3600;
}
