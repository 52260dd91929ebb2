// What the panels ask of ComfyUI's server.

import { api } from "../../../scripts/api.js";

/** One of the server's views of a text. */
export async function ask(view, text, context = {}) {
  const address = `/stemweave/${view}?${new URLSearchParams(context)}`;
  const response = await api.fetchApi(address, { method: "POST", body: text });
  if (!response.ok) throw new Error(`The server answered ${response.status}.`);
  return response.json();
}

/** Puts a file in the input folder, and gives its name there. */
export async function upload(file) {
  const body = new FormData();
  body.append("image", file);
  const response = await api.fetchApi("/upload/image", { method: "POST", body });
  if (!response.ok) throw new Error(`The server refused ${file.name} (${response.status}).`);
  return (await response.json()).name;
}

export const previewAddress = (subfolder, filename) =>
  api.apiURL(`/view?${new URLSearchParams({ type: "temp", subfolder, filename })}`);
