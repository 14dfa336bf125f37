// One gesture is one action. The first tap of a double tap changes what is under the finger, so
// the second is dropped, whatever it lands on. A double click counts as a double tap.

const DOUBLE_TAP_MILLISECONDS = 500;
const DOUBLE_TAP_PIXELS = 40;
const REACTION_MILLISECONDS = 250;

let lastTap = null;
let isSecondTap = false;

// After a slow answer, an impatient tap at the same place was not meant for what has just appeared.
function screenChanged() {
  if (lastTap) lastTap.until = Math.max(lastTap.until, performance.now() + REACTION_MILLISECONDS);
}

addEventListener("pointerdown", ({ timeStamp, clientX, clientY }) => {
  isSecondTap = timeStamp < lastTap?.until && Math.hypot(clientX - lastTap.clientX, clientY - lastTap.clientY) < DOUBLE_TAP_PIXELS;
}, true);

// A press on these buttons leaves the focus where it was, so Enter goes on accepting.
addEventListener("mousedown", (event) => {
  if (isSecondTap || event.target.closest("main button, footer button")) event.preventDefault();
}, true);

addEventListener("click", (event) => {
  const { detail, timeStamp, clientX, clientY, target } = event;
  if (!detail) return; // It came from the keyboard.
  if (isSecondTap) {
    event.preventDefault();
    event.stopPropagation();
  }
  const acts = isSecondTap || target.matches("dialog") || target.closest("a, button, [role=option]");
  lastTap = acts ? { clientX, clientY, until: timeStamp + DOUBLE_TAP_MILLISECONDS } : null;
}, true);
