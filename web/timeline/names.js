// Settings on other nodes that name a source follow it through a rename, and go with it.

const OVERRIDES = ["StemweaveStemMixer", "StemweaveTrackEntities"];
// Inputs with a name on each line, and the sockets that those lines stand for.
const LISTS = [
  ["StemweaveStemMixer", "stem"],
  ["StemweaveLockStems", "names"],
  ["StemweaveEmptySceneLatent", "recording_names", "recordings."],
  ["StemweaveTrackEntities", "mask_names", "masks."],
  ["StemweaveEntityRouter", "mask_names", "masks."],
];

const tidy = (name) => String(name ?? "").trim().normalize();

/** Null while a name is empty or is taken twice, as on the way from one to another. */
export function namesOf(scene) {
  const names = scene.sources.map((source) => tidy(source.name));
  return names.every(Boolean) && new Set(names).size === names.length ? names : null;
}

/** By each name that is gone: the new one in its place, or null. */
export function changes(before, now) {
  const inPlace = (index) => before.length === now.length && !before.includes(now[index]);
  const fates = before.map((name, index) => [name, inPlace(index) ? now[index] : null]);
  return new Map(fates.filter(([name]) => !now.includes(name)));
}

export function follow(host, fates) {
  if (!fates.size) return;
  for (const type of OVERRIDES) {
    for (const node of host.downstream(type)) node.panel?.overrides.rename(fates);
  }
  for (const [type, input, sockets] of LISTS) {
    for (const node of host.downstream(type)) {
      const names = String(node.get(input) ?? "").split("\n").map(tidy).filter(Boolean);
      if (!names.some((name) => fates.has(name))) continue;
      const now = names.map((name) => (fates.has(name) ? fates.get(name) : name));
      if (sockets) node.disconnect(sockets, (index) => now[index] === null);
      node.set(input, now.filter(Boolean).join("\n"));
    }
  }
}
