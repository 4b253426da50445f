// What stands beside the example: the counts, the estimate or the search, the audit, and the agreement.

import { count, html, percent, svg } from "./dom.js";

const MOST_BARS = 8;
const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [280, 112, 38, 8, 94];

const panel = (title, ...children) => html("section", { class: "card panel" }, html("h2", {}, title), children);
const figure = (value, beside) => html("p", { class: "figure" }, html("strong", {}, value), html("span", {}, beside));
const note = (text) => text && html("p", { class: "muted" }, text);

/** A curve through points [answers, value], with a band if they also have a low and a high end. */
function chart(points, show, description) {
  if (points.length < 2) return null;
  const [first, last] = [points[0], points.at(-1)];
  const top = Math.max(...points.map((point) => point[3] ?? point[1])) || 1;
  const x = (point) => LEFT + ((WIDTH - LEFT - 5) * (point[0] - first[0])) / (last[0] - first[0]);
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * value) / top;
  const line = (some, part) => some.map((point) => `${x(point)},${y(point[part])}`).join(" ");
  const text = (left, down, anchor, words) => svg("text", { x: left, y: down, "text-anchor": anchor }, words);
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": description },
    svg("path", { class: "axis", d: `M${LEFT} ${TOP}H${WIDTH}M${LEFT} ${BOTTOM}H${WIDTH}` }),
    first.length > 2 && svg("polygon", { class: "band", points: `${line(points, 3)} ${line([...points].reverse(), 2)}` }),
    svg("polyline", { points: line(points, 1) }),
    svg("circle", { cx: x(last), cy: y(last[1]), r: 3 }),
    text(LEFT - 6, TOP + 4, "end", show(top)),
    text(LEFT - 6, BOTTOM + 3, "end", "0"),
    text(LEFT, HEIGHT - 2, "start", count(first[0])),
    text(WIDTH, HEIGHT - 2, "end", `${count(last[0])} answers`),
  );
}

function counts(state) {
  const classes = state.classes.filter(([, number]) => number).sort((a, b) => b[1] - a[1]);
  const others = [["irrelevant", state.irrelevant], ["skipped", state.skip]].filter(([, number]) => number);
  const most = Math.max(...[...classes, ...others].map(([, number]) => number));
  const bars = (some, kind) => some.map(([name, number]) => {
    const bar = html("i");
    bar.style.width = `${(100 * number) / most}%`;
    const label = html("span", { dir: "auto", title: name }, name);
    return html("li", { class: kind }, label, html("span", {}, bar), html("span", {}, count(number)));
  });
  const rest = classes.slice(MOST_BARS);
  return panel(
    "Answered",
    figure(count(state.answered), `of ${count(state.rows)} rows`),
    html("ul", { class: "bars" }, bars(classes.slice(0, MOST_BARS)), bars(others, "other")),
    rest.length > 0 && html(
      "details", { id: "rarer" }, html("summary", {}, `${count(rest.length)} more`), html("ul", { class: "bars" }, bars(rest)),
    ),
  );
}

function estimate({ estimate, curve, task }) {
  const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 2 });
  return panel(
    `Estimated ${estimate.name}`,
    estimate.value && figure(estimate.value, `90% interval: ${estimate.interval}`),
    chart(curve, task === "regression" ? short.format : percent, "The estimate and its interval, as the answers came"),
    note(estimate.advice),
  );
}

function search({ search, find }) {
  const curve = chart(search.curve, count, "The number found, as the answers came");
  return panel("Found", figure(count(search.found), `of “${find}”`), curve, note(search.advice));
}

function audit({ audit }, beginAnew) {
  const cell = ([value, interval]) => html("td", {}, value, html("small", {}, interval));
  const table = html(
    "table",
    {},
    html("tr", {}, ["Class", "Precision", "Recall", "Share"].map((name) => html("th", { scope: "col" }, name))),
    audit.classes.map(([name, ...figures]) => html("tr", {}, html("th", { scope: "row" }, name), figures.map(cell))),
  );
  return panel(
    audit.value ? `Audited ${audit.name}` : "Audit",
    audit.value && figure(audit.value, `95% interval: ${audit.interval}`),
    note(`Of the model as it was at ${count(audit.labels)} labels. Drawn rows answered: ${count(audit.audited)}.`),
    audit.classes.length > 0 && html("details", { id: "by-class" }, html("summary", {}, "By class"), table),
    beginAnew && html("button", { id: "new-audit", click: beginAnew }, "Begin a new audit"),
  );
}

function agreement({ agreement: { share, rows, disputed } }) {
  const summary = `Rows with several answers: ${count(rows)}. Disputed: ${count(disputed)}.`;
  return panel("Agreement", figure(percent(share), "of pairs of answers"), note(summary));
}

/** All the panels. `beginAnew` is offered with the audit, if it is given. */
export function panelsView(state, beginAnew) {
  return [
    counts(state),
    state.audit && audit(state, beginAnew),
    state.estimate && estimate(state),
    state.search && search(state),
    state.agreement && agreement(state),
  ];
}
