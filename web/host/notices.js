// A node's notices: all of the last run's, and none from before.

import { app } from "../../../scripts/app.js";
import { widgetOf } from "./nodes.js";

const NOTICES = "$$node-text-preview"; // the widget in which the frontend shows a node's notices
const NOTICE_HEIGHT = 40;

function noticesOf(id) {
  const node = app.graph.getNodeById(id);
  return node?.type.startsWith("Stemweave") ? [node, widgetOf(node, NOTICES)] : [];
}

/** A node that runs again starts with no notices. */
export function clearNotices(id) {
  const [, widget] = noticesOf(id);
  if (widget) widget.value = "";
}

/** The frontend leaves room for one. */
export function fitNotices({ nodeId, text }) {
  const [node, widget] = noticesOf(nodeId);
  if (!widget) return;
  widget.options.getMinHeight = () => NOTICE_HEIGHT * Math.min(text.split("\n").length, 4) + 16;
  node.setSize([node.size[0], Math.max(node.size[1], node.computeSize()[1])]);
}
