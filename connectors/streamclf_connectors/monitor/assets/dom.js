// Updates the page in place, so that a refresh loses no selected name, focus or key press.
"use strict";

// Kept from the event, since reading the selection during an update forces a layout each time.
let selectedRange = null;
document.addEventListener("selectionchange", () => {
  selectedRange = getSelection().isCollapsed ? null : getSelection().getRangeAt(0);
});

const isInUse = (node) => selectedRange?.intersectsNode(node) || node.contains(document.activeElement);

// Gives `parent` these children, keeping each node that is already there: by `data-key`, or else by
// place. Rows keep their order while the reader uses one, unless `reorder` insists.
function update(parent, children, reorder = false) {
  const old = [...parent.childNodes];
  const keyOf = (node, index) => `${node.nodeName} ${node.dataset?.key ?? `#${index}`}`;
  const unused = new Map(old.map((node, index) => [keyOf(node, index), node]));
  const wanted = children.map((given, index) => {
    const child = typeof given === "string" ? new Text(given) : given;
    const kept = unused.get(keyOf(child, index));
    unused.delete(keyOf(child, index));
    return kept ? copyInto(kept, child, reorder) : child;
  });
  unused.forEach((node) => node.remove());
  const frozen = !reorder && isInUse(parent);
  wanted.forEach((node, index) => {
    const next = index ? wanted[index - 1].nextSibling : parent.firstChild;
    if (node !== next && !(frozen && node.parentNode === parent)) parent.insertBefore(node, next);
  });
}

function copyInto(kept, fresh, reorder) {
  if (kept.isEqualNode(fresh)) return kept;
  if (kept instanceof Text) {
    kept.data = fresh.data; // Even if it is selected: an old figure must not pass for the present one.
    return kept;
  }
  for (const name of kept.getAttributeNames()) if (!fresh.hasAttribute(name)) kept.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (kept.getAttribute(name) !== value) kept.setAttribute(name, value);
  update(kept, [...fresh.childNodes], reorder);
  return kept;
}

const fill = (id, ...children) => update(byId(id), children);

function keyed(key, made) {
  made.dataset.key = key;
  return made;
}

// page.js has one listener for all buttons, which calls the named action with the value.
function button(action, value, properties, ...children) {
  const made = element("button", { value, ...properties }, ...children);
  made.dataset.action = action;
  return made;
}
