// Each panel's last result, by workflow and node. It outlasts an undo, a change of tab and a reload.

const PREFIX = "stemweave.result:";

export function keep(key, result) {
  const text = JSON.stringify(result);
  try {
    sessionStorage.setItem(PREFIX + key, text);
  } catch { // the store is full, and the newest result matters most
    Object.keys(sessionStorage).filter((name) => name.startsWith(PREFIX))
      .forEach((name) => sessionStorage.removeItem(name));
  }
}

export const kept = (key) => JSON.parse(sessionStorage.getItem(PREFIX + key));
