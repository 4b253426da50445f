// Building elements. Strings become text nodes and are never parsed, so users' text stays text.

export const $ = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  return fill(node, children);
}

/** Replace a node's children. Those that are null, false or empty are left out. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Show a message, or hide its place. A screen reader says it only when it changes. */
export function say(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
  $(id).hidden = !text;
}

export const count = (number) => number.toLocaleString("en");

export const percent = (share) => `${Math.round(100 * share)}%`;

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** An answer, as the server sends it, in words. */
export function labelText(answer) {
  if ("answer" in answer) return answer.answer;
  return Array.isArray(answer.label) ? answer.label.join(", ") || "none" : String(answer.label);
}
