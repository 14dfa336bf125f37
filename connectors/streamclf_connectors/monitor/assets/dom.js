// Updates the page in place, so that a refresh loses no selection, focus or key press.
"use strict";

const isSelected = (node) => !getSelection().isCollapsed && getSelection().getRangeAt(0).intersectsNode(node);
const isInUse = (node) => isSelected(node) || node.contains(document.activeElement);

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
  const frozen = !reorder && old.some(isInUse);
  wanted.forEach((node, index) => {
    if (node.parentNode === parent && (frozen || parent.childNodes[index] === node)) return;
    parent.insertBefore(node, index ? wanted[index - 1].nextSibling : parent.firstChild);
  });
}

function copyInto(kept, fresh, reorder) {
  if (kept instanceof Text) {
    if (kept.data !== fresh.data && !isSelected(kept)) kept.data = fresh.data;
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
