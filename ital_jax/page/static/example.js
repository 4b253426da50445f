// One example: a picture, texts, or fields.

import { count, html } from "./dom.js";

const TITLE_LENGTH = 200;

export const pictureAddress = (row) => `picture/${row}`;

function picture(example) {
  const image = html("img", { src: pictureAddress(example.row), alt: `The picture ${example.place}` });
  image.onload = () => image.classList.toggle("tiny", image.naturalWidth < 100);
  image.onerror = () => image.replaceWith(html("p", { class: "muted" }, "This picture cannot be read any more."));
  return html("div", { class: "picture" }, image);
}

function text({ name, value }, place) {
  const size = place === 0 && value.length < TITLE_LENGTH ? "short" : "long";
  const body = html("p", { class: value ? size : "muted", dir: "auto" }, value || "empty");
  return html("div", { class: "text" }, html("h3", {}, name), body);
}

function field({ name, value, rank }) {
  const title = { leading: `${name}: the model relies on this`, unused: `${name}: the model does not see this` }[rank];
  const cell = html("dd", { dir: "auto", class: value ? "" : "muted" }, value || "–");
  return html("div", { class: rank }, html("dt", { title: title ?? name }, name), cell);
}

export function exampleView(example) {
  if (example.picture) return picture(example);
  const { texts, fields, more } = example;
  if (!texts.length && !fields.length) {
    return emptyView(example.place, "The pool holds only vectors. Look this row up in your own data.");
  }
  return [
    texts.map(text),
    fields.length > 0 && html("dl", { class: "fields" }, fields.map(field)),
    more > 0 && html("p", { class: "muted" }, `${count(more)} more columns are not shown.`),
  ];
}

/** What stands in an example's place when there is none. */
export function emptyView(title, explanation, ...actions) {
  return html("div", { class: "empty" }, html("h3", {}, title), html("p", {}, explanation), actions);
}
