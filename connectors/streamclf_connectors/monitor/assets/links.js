// The link from the live page to the review page, and back. Both pages use this script.
"use strict";

// Points the anchor at a `Link` of links.py, or hides it if this browser cannot follow that.
function showLink(anchor, link) {
  const isLoopback = ({ hostname }) => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);

  function address({ url, from_port: fromPort, any_host: anyHost }) {
    if (fromPort == null) return url;
    const direct = location.protocol === "http:" && Number(location.port || 80) === fromPort &&
      /^\/(review)?$/.test(location.pathname);
    const target = new URL(url);
    if (anyHost) target.hostname = location.hostname;
    return direct && (isLoopback(location) || !isLoopback(target)) ? target.href : null;
  }

  const href = link && address(link);
  anchor.hidden = !href;
  if (href) anchor.href = href;
}
