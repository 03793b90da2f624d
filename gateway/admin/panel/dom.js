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

/** The text, with each of the words marked wherever it appears. */
export function highlighted(text, words) {
  const patterns = words.filter(Boolean).sort((a, b) => b.length - a.length).map(patternFor);
  if (!patterns.length) return text;
  const parts = text.split(new RegExp(`(${patterns.join("|")})`, "giu"));
  return parts.map((part, index) => (index % 2 ? h("mark", part) : part));
}

/** Search goes by stems, so "deploys" should also light up "deployed". */
function patternFor(word) {
  if (/^[a-z]{4,}$/i.test(word)) {
    const stem = word.replace(/(?<=...)(ing|ed|ies|es|s|e|y)$/i, "");
    return `${word}(?![a-z])|\\b${stem}(?:ing|ed|ies|es|s|e|y)?\\b|${word}`;
  }
  const escaped = word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  return /^[a-z]{1,2}$/i.test(word) ? `\\b${escaped}\\b` : escaped;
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
