// The page: which example is shown, and what each key and button does. It moves on only once an answer is saved.

import { Choices } from "./choices.js";
import { $, capital, count, fill, html, labelText, say } from "./dom.js";
import { emptyView, exampleView, pictureAddress } from "./example.js";
import { panelsView } from "./panels.js";
import { call, post } from "./server.js";

const POLL = 500; // milliseconds
const PURPOSES = { audit: "Drawn for the audit", second: "Someone else has answered this", review: "Another look" };
const NO_GUESS = {
  label: "No guess yet.",
  audit: "The model’s guess is hidden in an audit.",
  second: "The other answers and the model’s guess are hidden.",
  review: "",
};

const choices = new Choices(give);
const undoable = JSON.parse(sessionStorage.getItem(`undo ${location.pathname}`) ?? "[]");
let mode = sessionStorage.getItem(`mode ${location.pathname}`) ?? "label";
let who = localStorage.getItem("who") ?? "";
let state = null;
let example = null;
let isChosen = false; // Whether the person chose this example, from the history or by undoing.
let isBusy = false;
let turn = 0; // Counts the actions, so that a reply to a poll from before one is dropped.
let drawn = {};

// Showing.

/** Run `draw` only if `content` differs from last time, so that focus and selections survive. */
function ifChanged(name, content, draw) {
  if (drawn[name] === (content = JSON.stringify(content))) return;
  drawn[name] = content;
  draw();
}

function showState(next) {
  state = next;
  document.body.classList.add("ready");
  document.title = `${state.pool} · ital label`;
  $("pool").textContent = state.pool;
  say("review-count", state.review ? count(state.review) : "");
  for (const button of document.querySelectorAll("nav button")) {
    button.setAttribute("aria-current", button.dataset.mode === mode);
  }
  const couldSearch = !state.find && state.task === "classification" && state.irrelevant > 0
    && state.classes.length === 1 && state.classes[0][0].toLowerCase() === "relevant";
  say("notice", [
    ...state.lost,
    state.problem && `The model has failed, so rows come at random. Answers are still saved. ${state.problem}`,
    couldSearch && "To search for the relevant rows, start `ital label` again. Your answers are kept.",
  ].filter(Boolean).join(" "));
  $("activity").textContent = state.activity ? `${state.activity}…` : "The model is up to date.";
  $("activity").classList.toggle("working", Boolean(state.activity));
  choices.update(state);
  const { guess, soon, activity, taken, current, review, ...figures } = state;
  ifChanged("panels", [figures, mode], () => {
    const open = [...$("panels").querySelectorAll("details[open]")].map((details) => details.id);
    fill($("panels"), panelsView(state, mode === "audit" && (() => confirm("End this audit, and begin another?") && beginAudit())));
    for (const id of open) $(id)?.setAttribute("open", "");
  });
  ifChanged("notes", state.notes, () => {
    fill($("notes"), [...state.notes, `Answers are saved in ${state.journal}.`].map((note) => html("p", {}, note)));
  });
  if (soon !== null) ifChanged("soon", soon, () => (new Image().src = pictureAddress(soon)));
}

function showGuess() {
  const { guess } = example;
  $("guess").hidden = !guess;
  say("no-guess", guess || example.given.length ? "" : NO_GUESS[example.mode]);
  if (guess) {
    const name = html("strong", { dir: "auto" }, labelText(guess.label));
    fill($("guess"), html("span", {}, "Model’s guess"), name, html("span", {}, guess.sure), html("kbd", { "data-key": "G" }));
  }
}

function nothingToShow(waiting) {
  if (waiting) return emptyView("Choosing the next rows…", "The first choice takes longest.");
  if (mode === "label") return emptyView("Nothing is left", "Every row has an answer, or is open in another tab.");
  if (mode === "review") {
    return emptyView("Nothing to look at again", "Rows on which people disagree come up here, and labels that the other labels contradict.");
  }
  if (mode === "second") {
    return who ? emptyView("No row needs your opinion", "Rows that only others have answered come up here.")
      : emptyView("Who are you?", "Type your name at the top. You then get rows that others have answered, without seeing their answers.");
  }
  if (state.audit) return emptyView("The audit is complete", "Every row that it drew has an answer, or is open in another tab.");
  return emptyView(
    "Measure the model",
    "An audit freezes the model, and draws rows for you to label without seeing its guesses. That gives figures which you can publish.",
    html("button", { class: "primary", click: beginAudit }, "Begin an audit"),
  );
}

function showReply(reply, chosen = false) {
  [example, isChosen] = [reply.example, chosen];
  showState(reply.state);
  $("answering").hidden = $("irrelevant").hidden = $("skip").hidden = !example;
  $("remove").hidden = !example?.was;
  $("back").hidden = !example || !chosen || !example.given.length;
  $("undo").disabled = !undoable.length;
  $("place").textContent = example?.place ?? "";
  $("purpose").textContent = PURPOSES[example?.mode] ?? "";
  $("card").dataset.row = example?.row ?? "";
  if (!example) return ifChanged("empty", [mode, who, reply.waiting, !state.audit], () => fill($("example"), nothingToShow(reply.waiting)));
  delete drawn.empty;
  fill($("example"), exampleView(example)).scrollTop = 0;
  const given = example.given.map((answer) => `${answer.who ?? "Answered"}: ${labelText(answer.label)}`);
  $("given").textContent = given.join(" · ");
  showGuess();
  choices.begin(example);
  showKeys();
}

/** Whether letters would be typed into a box. The keys then need Alt. */
function isTyping() {
  return document.activeElement === $("who") || (document.activeElement === $("box") && !(choices.isNumber && !$("box").value));
}

function showKeys() {
  document.body.classList.toggle("typing-now", isTyping());
}

// Acting.

/** Do one thing at a time. A key that is pressed meanwhile is dropped, as it would answer a row unseen. */
async function act(action, failure = "") {
  if (isBusy) return;
  [isBusy, turn] = [true, turn + 1];
  $("card").setAttribute("aria-busy", true);
  try {
    await action();
    say("error", "");
  } catch (error) {
    say("error", `${failure} ${capital(error.message)}`.trim());
    $("saved").textContent = "";
  } finally {
    isBusy = false;
    $("card").setAttribute("aria-busy", false);
    sessionStorage.setItem(`undo ${location.pathname}`, JSON.stringify(undoable.slice(-200)));
  }
}

const showNext = async () => showReply(await call("next", { who, mode }));

const showRow = async (row, inMode) => showReply(await call("show", { who, row, mode: inMode }), true);

/** Store a change. If another tab got there first, show the row as it now is. */
async function change({ row, owner, mode: itsMode }, was, label, by = who) {
  try {
    return await call("answer", { who: by, owner, row, was, label, mode });
  } catch (error) {
    if (error.status === 409) await showRow(row, itsMode === "second" ? "second" : "review");
    throw error;
  }
}

function give(label) {
  if (!example) return;
  const { row, owner, was, place, mode } = example;
  act(async () => {
    const reply = await change(example, was, label);
    undoable.push({ row, owner, was, place, mode, who, saved: reply.saved });
    $("saved").textContent = reply.saved ? `Saved “${labelText(reply.saved)}”` : "Removed the answer";
    showReply(reply);
  }, "Not saved.");
}

function undo() {
  const last = undoable.at(-1);
  if (!last) return;
  act(async () => {
    try {
      await change(last, last.saved, last.was, last.who);
    } catch (error) {
      if (error.status === 409) undoable.pop();
      throw error;
    }
    undoable.pop();
    $("saved").textContent = "Undone";
    await showRow(last.row, last.mode);
  }, "Not undone.");
}

function switchTo(next) {
  act(async () => {
    sessionStorage.setItem(`mode ${location.pathname}`, (mode = next));
    $("example").focus({ preventScroll: true });
    await showNext();
  });
}

function beginAudit() {
  act(async () => {
    await post("leave");
    showReply({ example: null, waiting: true, state });
    try {
      await post("audit", {}, { slow: true });
    } finally {
      await showNext();
    }
  });
}

async function download() {
  Object.assign($("download"), { disabled: true, textContent: "Preparing…" });
  try {
    const response = await post("sheet", {}, { slow: true });
    const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
    const address = URL.createObjectURL(await response.blob());
    html("a", { href: address, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(address), 60000);
  } catch (error) {
    say("error", `No sheet was made. ${capital(error.message)}`);
  }
  Object.assign($("download"), { disabled: false, textContent: "Download" });
}

function showHistory(start = 0) {
  act(async () => {
    const { answers, total } = await call("history", { start });
    const lines = answers.map(({ row, place, summary, who, label }) => {
      const choose = () => {
        $("history").close();
        $("example").focus({ preventScroll: true });
        act(() => showRow(row, "review"));
      };
      const about = html("span", { dir: "auto" }, html("small", {}, place), summary);
      const answer = html("span", { dir: "auto" }, who && html("small", {}, who), html("strong", {}, labelText(label)));
      return html("li", {}, html("button", { click: choose }, about, answer));
    });
    fill($("answers"), start > 0 && [...$("answers").children], lines, !total && html("li", {}, "There are no answers yet."));
    $("older").hidden = start + answers.length >= total;
    if (!$("history").open) $("history").showModal();
    lines[0]?.firstChild.focus();
  });
}

/** Keep the figures fresh and the row held. */
async function poll() {
  const before = turn;
  try {
    const next = await call("state", { who, row: example?.row ?? null, mode: example?.mode ?? mode });
    say("offline", "");
    if (next.starting) {
      say("stage", next.starting);
      $("seconds").textContent = `(${next.seconds} s)`;
    } else if (before === turn && !isBusy) {
      if (!example || (next.taken && !isChosen)) {
        const reply = await call("next", { who, mode });
        if (before === turn) showReply(reply);
      } else {
        showState(next);
        // A guess that is on show never changes, lest it change under the person's finger.
        if (next.guess && !example.guess && !choices.isTouched) {
          choices.suggest((example.guess = next.guess));
          showGuess();
        }
      }
    }
  } catch (error) {
    say("offline", `${error.message} All that was confirmed is saved.`);
  }
  setTimeout(poll, POLL);
}

// Keys and buttons.

const takeGuess = () => example?.guess && give(example.guess.label);
const LETTERS = {
  i: () => give({ answer: "irrelevant" }),
  s: () => give({ answer: "skip" }),
  g: takeGuess,
  u: undo,
  h: () => showHistory(),
  n: () => choices.focusBox(),
  "/": () => choices.focusBox(),
};

function actionFor(event) {
  const { key, code, target } = event;
  if (event.ctrlKey || event.metaKey) return key === "z" && !event.altKey && !target.value && undo;
  // On a Mac, Alt changes the character, so the key is known by its place.
  if (event.altKey) return LETTERS[key] ?? (code.startsWith("Key") && LETTERS[code[3].toLowerCase()]);
  if (target === $("who")) return key === "Enter" && (() => $("example").focus());
  if (key === "Enter") return !target.closest("button, summary") && (() => choices.confirm());
  if (key === "Escape") {
    if (choices.isTouched && !choices.isNumber) return () => choices.clear();
    return $("back").hidden ? () => $("example").focus() : () => act(showNext);
  }
  if (target === $("box")) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    return step ? () => choices.move(step) : !isTyping() && LETTERS[key];
  }
  const digit = /^\d$/.test(key) ? key : code.match(/^Digit(\d)$/)?.[1]; // French keyboards need Shift for digits.
  return LETTERS[key.toLowerCase()] ?? (digit && (() => choices.pressDigit(Number(digit))));
}

document.addEventListener("keydown", (event) => {
  const action = state && !$("history").open && !event.isComposing && actionFor(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action(); // A key that is held down answers once.
});
for (const name of ["focusin", "focusout", "input"]) document.addEventListener(name, showKeys);

const BUTTONS = {
  irrelevant: LETTERS.i,
  skip: LETTERS.s,
  guess: takeGuess,
  undo,
  remove: () => give(null),
  back: () => act(showNext),
  download,
  "open-history": LETTERS.h,
  "close-history": () => $("history").close(),
  older: () => showHistory($("answers").children.length),
};
for (const [id, action] of Object.entries(BUTTONS)) {
  $(id).addEventListener("click", (event) => {
    if (event.detail && $("card").contains($(id))) $("example").focus({ preventScroll: true });
    action();
  });
}
for (const button of document.querySelectorAll("nav button")) {
  button.addEventListener("click", () => switchTo(button.dataset.mode));
}
$("who").value = who;
$("who").addEventListener("input", () => {
  localStorage.setItem("who", (who = $("who").value.trim()));
  if (example && !example.was) example.owner = who || null;
});
$("who").addEventListener("change", () => example?.was && act(() => showRow(example.row, example.mode)));

poll();
