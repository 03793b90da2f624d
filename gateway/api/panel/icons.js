import { svg } from "./dom.js";

const PATHS = {
  memories: "M6 3h12v18l-6-4.5L6 21z",
  profile: "M12 4a4 4 0 1 0 0 8a4 4 0 0 0 0-8M5 20a7 5 0 0 1 14 0",
  sessions: "M4 5h16v11H10l-4 4v-4H4z",
  activity: "M3 12h4l3-8 4 16 3-8h4",
  archive: "M3 4h18v5H3zM5 9v11h14V9M10 13h4",
  candidates: "M4 4h16v16H4zM8 12l3 3 5-6",
  settings: "M4 7h9M17 7h3M4 17h3M11 17h9M13 4.5h4v5h-4zM7 14.5h4v5H7z",
  theme: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5z",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M9 12h10",
  add: "M12 5v14M5 12h14",
  close: "M6 6l12 12M18 6L6 18",
};

export function icon(name) {
  return svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}
