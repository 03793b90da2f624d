// Builds elements. A string only ever becomes a text node or an attribute, so stored text cannot become markup.

const SVG = "http://www.w3.org/2000/svg";

/** `h("p.note", {title: "…", onclick}, ...children)`. The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag || "div"), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS(SVG, tag), classes, rest);
}

function build(element, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

/** Replaces the children. `false`, `null` and `""` are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** The text, with each of the words marked: as a word where the text has it so, else inside other words. */
export function highlighted(text, words) {
  const longestFirst = words.filter(Boolean).sort((a, b) => b.length - a.length);
  if (!longestFirst.length) return text;
  const parts = text.split(new RegExp(`(${longestFirst.map((word) => patternFor(word, text)).join("|")})`, "giu"));
  return parts.map((part, index) => (index % 2 ? h("mark", part) : part));
}

/** Search goes by stems, so "deploys" also lights up "deployed". */
function patternFor(word, text) {
  if (!/^[a-z]+$/i.test(word)) return word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const endings = "(?:ing|ed|ies|es|s|e|y)";
  const asWord = `\\b${word.replace(new RegExp(`(?<=...)${endings}$`, "i"), "")}${endings}?\\b`;
  return new RegExp(asWord, "i").test(text) ? asWord : word;
}

export function wordsOf(query) {
  const parts = query.split(/\s+/);
  const segments = Intl.Segmenter ? [...new Intl.Segmenter("zh", { granularity: "word" }).segment(query)] : [];
  const chinese = segments.map((each) => each.segment).filter((each) => /^\p{Script=Han}{2,}$/u.test(each));
  return [...parts, ...chinese];
}

export function debounced(work, milliseconds = 200) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds);
  };
}
