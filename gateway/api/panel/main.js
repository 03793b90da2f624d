// The shell: signing in, the navigation, and which view is shown.

import activity from "./activity.js";
import { actAs, get, mayBeSignedIn, signIn, signOut } from "./api.js";
import archive from "./archive.js";
import candidates from "./candidates.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { language, number, phrase, switchLanguage, t } from "./language.js";
import memories from "./memories.js";
import profile from "./profile.js";
import sessions from "./sessions.js";
import settings, { unsaved } from "./settings.js";
import { button, explainInvalid, failure, field, guarded, iconButton, repeatWhileShown, toast } from "./widgets.js";

const THEME = "memory-gateway.theme";
const VIEWS = { memories, profile, sessions, activity, archive, candidates, settings };
const titles = () => ({
  memories: t("Memories"),
  profile: t("Profile"),
  sessions: t("Sessions"),
  activity: t("Activity"),
  archive: t("Archive"),
  candidates: t("Candidates"),
  settings: t("Settings"),
});

const app = document.getElementById("app");
let showView = null; // null while signed out

async function start() {
  document.documentElement.lang = language();
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  let problem = "";
  if (code) {
    history.replaceState(null, "", "#memories");
    leaveShell();
    await signIn({ code }).catch((error) => (problem = error.message));
  }
  const me =
    mayBeSignedIn() && (await get("me").catch((error) => void (problem ||= error.status === 401 ? "" : error.message)));
  if (me) showShell(me);
  else showSignIn(problem);
}

function closeDialogs() {
  for (const open of document.querySelectorAll("dialog")) open.close();
}

function leaveShell() {
  showView = null;
  closeDialogs();
  fill(app);
  fill(document.getElementById("toasts"));
  unsaved.clear();
  actAs("");
}

function showSignIn(problem = "") {
  leaveShell();
  const token = h("input", { type: "password", required: true, autocomplete: "off" });
  const onsubmit = guarded(() => signIn({ token: token.value }).then(start));
  const form = h(
    "form.card.inline-errors",
    { onsubmit },
    brand(),
    h("h1", t("Sign in")),
    h("p", t("Run this on the gateway's machine to open the panel signed in:")),
    h("pre", "memory-gateway panel"),
    field(t("Or paste the admin token or your client key"), token),
    fill(failure(), t(problem)),
    h("button.primary", t("Sign in")),
  );
  fill(app, h("main.sign-in", form, h(".actions", preferences())));
  document.title = "Memory Gateway";
  token.focus();
}

function showShell(me) {
  actAs(me.owner);
  const waiting = h("span.count");
  const problems = h(".problems", { role: "alert" });
  const links = Object.entries(titles()).map(([name, title]) =>
    h("a", { href: `#${name}` }, icon(name), h("span", title), name === "candidates" && waiting),
  );
  const view = h(".view");
  const main = h("main", { tabindex: -1 }, problems, view);
  const leave = iconButton("leave", t("Sign out"), () => signOut().then(() => showSignIn()));
  const side = h(
    "aside.side",
    brand(),
    h("nav", { "aria-label": t("Views") }, links),
    h(".account", !me.operator && h("span.owner", { title: t("Owner") }, me.owner), preferences(), leave),
  );
  fill(app, h(".shell", side, main));

  function showState(state) {
    fill(waiting, state.pending > 0 && number(state.pending));
    const texts = state.problems.map(phrase);
    if (problems.textContent !== texts.join(""))
      fill(
        problems,
        texts.map((each) => h("p", each)),
      );
  }
  const refreshState = () => get("me").then(showState, (error) => showState({ problems: [error.message] }));
  showState(me);
  repeatWhileShown(main, 5, refreshState);

  showView = () => {
    const [wanted, query] = location.hash.slice(1).split("?");
    const name = Object.hasOwn(VIEWS, wanted) ? wanted : "memories";
    for (const link of links) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
    document.title = `${titles()[name]} · Memory Gateway`;
    fill(view, VIEWS[name]({ me, refreshState, asked: new URLSearchParams(query) }));
    scrollTo(0, 0);
  };
  showView();
}

function brand() {
  return h(".brand", h("img", { src: "/panel/logo.svg", alt: "" }), "Memory Gateway");
}

function preferences() {
  const [label, lang] = language() === "en" ? ["中文", "zh-CN"] : ["English", "en"];
  return [
    button(label, () => (switchLanguage(), start()), ".quiet", { lang }),
    iconButton("theme", t("Switch between light and dark"), switchTheme),
  ];
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.getItem(THEME) ?? system) === "dark" ? "light" : "dark";
  if (next === system) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, next);
  applyTheme();
}

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "system";
}

addEventListener("hashchange", () => {
  if (location.hash.startsWith("#code=")) return start();
  closeDialogs();
  if (document.querySelector(".save-bar:not([hidden])")) toast(t("Your changes wait under Settings, not yet saved."));
  showView?.();
  document.querySelector("main")?.focus({ preventScroll: true });
});
addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
addEventListener("invalid", explainInvalid, { capture: true });
addEventListener("signed-out", () => showView && showSignIn("Your sign-in has ended."));
// By the second click of a double click, another button may be under the pointer.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && event.target.closest("button")) event.preventDefault();
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.closest("input, textarea, select, dialog")) {
    event.preventDefault();
    search.focus();
  }
});

applyTheme();
start();
