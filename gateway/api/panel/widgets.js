// The small pieces that every view uses.

import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { ago, date, t } from "./language.js";

const TOAST_MILLISECONDS = 6000;
let serial = 0;

export function toast(message, { error = false, undo } = {}) {
  const undoing = undo && button(t("Undo"), () => (element.remove(), undo()), ".quiet");
  const element = h(error ? ".toast.error" : ".toast", h("span", message), undoing);
  fill(document.getElementById("toasts"), element);
  setTimeout(() => element.remove(), TOAST_MILLISECONDS * (error || undo ? 2 : 1));
}

/** A failure that is shown beside the control whose value caused it. */
export class FieldError extends Error {
  constructor(control, message) {
    super(message);
    this.control = control;
  }
}

/** Says what is wrong beside a control, until its form is edited or sent. */
export function complain(control, message) {
  const note = h("p.failure.beside", { id: `failure-${++serial}`, role: "alert" }, message);
  const isFirst = !control.form.querySelector(".beside");
  const done = new AbortController();
  const withdraw = () => (note.remove(), control.removeAttribute("aria-invalid"), done.abort());
  for (const name of ["input", "submit"]) control.form.addEventListener(name, withdraw, done);
  control.setAttribute("aria-invalid", "true");
  control.setAttribute("aria-errormessage", note.id);
  control.closest(".field, .filters").append(note);
  control.closest("details")?.setAttribute("open", "");
  if (!isFirst) return;
  control.focus();
  note.scrollIntoView({ block: "nearest" });
}

/** In place of the browser's bubble, which is in the browser's language and goes away by itself. */
export function explainInvalid(event) {
  event.preventDefault();
  const { type, min, step, validity, ariaInvalid } = event.target;
  const number =
    step === "any"
      ? t("Enter a number of {min} or more.", { min })
      : t("Enter a whole number of {min} or more.", { min });
  const message = { number, date: t("Enter a whole date.") }[type] ?? t("Fill this in.");
  if (!ariaInvalid) complain(event.target, validity.rangeOverflow ? t("That is too large.") : message);
}

/** A handler that runs once at a time, and shows its failure: beside its field, or else in its dialog or form. */
export function guarded(work) {
  let isRunning = false;
  return async (event) => {
    event?.preventDefault();
    if (isRunning) return;
    const place = event?.currentTarget?.closest("dialog, form.inline-errors")?.querySelector(".failure");
    const trigger = event?.submitter ?? event?.currentTarget;
    isRunning = true;
    trigger?.setAttribute("aria-busy", "true");
    try {
      if (place) fill(place);
      await work(event);
    } catch (error) {
      if (error.control?.isConnected) complain(error.control, error.message);
      else if (place?.isConnected) fill(place, error.message);
      else toast(error.message, { error: true });
    } finally {
      isRunning = false;
      trigger?.removeAttribute("aria-busy");
    }
  };
}

export function button(label, work, style = "", attributes = {}) {
  return h(`button${style}`, { type: "button", onclick: guarded(work), ...attributes }, label);
}

export function iconButton(name, label, work) {
  return button(icon(name), work, ".quiet.square", { "aria-label": label, title: label });
}

export function badge(label, tone = "plain", title = null) {
  return h(`span.badge.${tone}`, { title }, label);
}

export function when(seconds) {
  return h("time", { title: date(seconds) }, ago(seconds));
}

export function heading(title, lead, ...actions) {
  return h("header.heading", h("div", h("h1", title), h("p", lead)), h(".actions", actions));
}

export function empty(title, hint) {
  return h(".empty", h("strong", title), hint && h("p", hint));
}

export function failure() {
  return h("p.failure", { role: "alert" });
}

export function failedToLoad(error, retry) {
  return h(".retry", fill(failure(), error.message), button(t("Try again"), retry));
}

export function field(label, control, hint) {
  control.id = `field-${++serial}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h(
    ".field",
    h("label", { for: control.id }, label),
    control,
    hint && h("small", { id: `${control.id}-hint` }, hint),
  );
}

/** `options` are pairs of a value and its label. */
export function select(options, chosen, attributes = {}) {
  return setOptions(h("select", attributes), options, chosen);
}

export function setOptions(element, options, chosen = element.value) {
  return fill(
    element,
    options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

/** Buttons of which one is pressed. */
export function segments(label, options, chosen, onChoose) {
  const buttons = options.map(([value, text]) => {
    const choose = () => {
      for (const each of buttons) each.setAttribute("aria-pressed", each === element);
      return onChoose(value);
    };
    const element = button(text, choose, "", { "aria-pressed": String(value === chosen) });
    return element;
  });
  return h(".segments", { role: "group", "aria-label": label }, buttons);
}

/** With `submit`, a form whose last button runs it and closes the dialog, unless it fails or gives false. */
export function dialog(title, content, { submit, label, danger = false } = {}) {
  const close = () => element.close();
  const onsubmit = guarded(async () => (await submit?.()) === false || close());
  const confirm = submit && h(danger ? "button.destructive" : "button.primary", label);
  const element = h(
    "dialog",
    { "aria-label": title, onclose: () => element.remove() },
    h(
      "form",
      { onsubmit },
      h("header", h("h2", title), iconButton("close", t("Close"), close)),
      h(".content", content),
      failure(),
      submit && h("footer", button(t("Cancel"), close, "", { autofocus: danger }), confirm),
    ),
  );
  document.body.append(element);
  element.showModal();
  return element;
}

export function splitList(text) {
  return text
    .split(/[,，]/)
    .map((each) => each.trim())
    .filter(Boolean);
}

/** The last part of a workspace's path, with the whole as its tooltip. */
export function workspaceName(workspace) {
  return workspace && h("span", { title: workspace }, workspace.split("/").filter(Boolean).at(-1) ?? workspace);
}

/** Runs `work` every few seconds while the element is on the page and the tab is in front, and less often if it is slow. */
export function repeatWhileShown(element, seconds, work, lastTook = 0) {
  async function run() {
    if (!element.isConnected) return;
    const start = performance.now();
    if (!document.hidden) await work().catch(() => {}); // the shell reports a gateway that is down
    repeatWhileShown(element, seconds, work, performance.now() - start);
  }
  setTimeout(run, Math.min(Math.max(seconds * 1000, 10 * lastTook), 10_000));
}

/** Whether a redraw would move something that the person is pointing at, reading or about to press. */
export function isInUse(element) {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && element.contains(selection.anchorNode);
  return element.matches(":hover, :focus-within") || isSelected || document.querySelector("dialog") !== null;
}

/**
 * Redraws, and gives the focus back to the same control of the same row, which `data-key` names. If that has gone, a
 * row takes the focus, and never one of its buttons, so that pressing the key again does nothing.
 */
export function keepingFocus(container, redraw) {
  const controls = () => [...container.querySelectorAll("button, input, select, summary, [data-key]")];
  const rowOf = (control) => control?.closest("[data-key]");
  const identity = (control) => `${rowOf(control)?.dataset.key} ${control.ariaLabel ?? control.textContent}`;
  const focused = document.activeElement;
  const index = controls().indexOf(focused);
  const wanted = index >= 0 && identity(focused);
  redraw();
  if (index < 0) return;
  const inItsPlace = controls()[index] ?? controls().at(-1);
  const next = controls().find((each) => identity(each) === wanted) ?? rowOf(inItsPlace) ?? inItsPlace;
  if (next?.matches("[data-key]")) next.tabIndex = -1;
  next?.focus({ preventScroll: true });
}
