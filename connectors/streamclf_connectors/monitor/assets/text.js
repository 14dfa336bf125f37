// Numbers and names as text. Users' words only ever enter the page as text nodes.
"use strict";

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const whole = (number) => Math.round(number).toLocaleString("en");
const percent = (share) => (share == null ? "–" : `${(100 * share).toFixed(1)}%`);
const roundPercent = (share) => `${Number((100 * share).toFixed(2))}%`;
const decimal = (number) => (number == null ? "–" : number.toFixed(2));
const counted = (number, one, many) => `${whole(number)} ${number === 1 ? one : many}`;

function duration(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([length]) => seconds >= 2 * length) ?? [1, "s"];
  return `${Math.floor(Math.max(0, seconds) / size)} ${unit}`;
}

// Control characters would be invisible, or would turn the text round.
const UNPRINTABLE = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

function printable(text) {
  const spelled = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };
  const code = (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(UNPRINTABLE, (found) => spelled[found] ?? code(found));
}

// A name for a line of plain text. Long names often differ only at one end, so the middle is left
// out. The isolates keep a right-to-left name from turning its neighbours round.
function shortName(name) {
  const letters = Array.from(new Intl.Segmenter().segment(name), ({ segment }) => segment);
  const end = innerWidth < 480 ? 7 : 12;
  const short = letters.length > 2 * end + 1 ? [...letters.slice(0, end), "…", ...letters.slice(-end)].join("") : name;
  return `\u2068${printable(short)}\u2069`;
}

// A long name wraps, by preference after a separator.
const named = (name) => element("bdi", {}, ...printable(name).split(/(?<=[_./])/).flatMap(
  (part, index) => (index ? [element("wbr"), part] : [part]),
));
