// Live updates, keyboard shortcuts and the sign-in link. Every page works without them.
"use strict";

const byId = (id) => document.getElementById(id);

// A sign-in link has a code for one use in its fragment, which no request or referrer carries.
function useSignInLink() {
  const form = byId("sign-in");
  if (!form) return;
  byId("insecure").hidden = window.isSecureContext;
  if (!/^#[A-Z2-7]{26}$/.test(location.hash)) return;
  form.elements.ticket.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  form.submit();
}

// What the server last sent for each live part. Comparing with this, and not with the
// page, leaves an open <details> or a half-filled form alone until its part changes.
const drawn = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));

let pressing = false;
addEventListener("pointerdown", () => (pressing = true));
for (const end of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(end, () => (pressing = false));

// update reports false if it has to wait, so as not to spoil a click or a selection.
function update(fresh) {
  const part = byId(fresh.id);
  if (!part || drawn.get(fresh.id) === fresh.innerHTML) return true;
  const selection = getSelection();
  if (pressing || (!selection.isCollapsed && selection.containsNode(part, true))) return false;
  const focused = part.contains(document.activeElement) && document.activeElement.href;
  const links = () => [...part.querySelectorAll("a")].filter((a) => a.href === focused);
  const nth = links().indexOf(document.activeElement);
  drawn.set(fresh.id, fresh.innerHTML);
  part.replaceChildren(...fresh.childNodes);
  links()[nth]?.focus({ preventScroll: true });
  return true;
}

// refresh reports whether the page will change again.
async function refresh() {
  const response = await fetch(document.body.dataset.liveUrl, { redirect: "manual", signal: AbortSignal.timeout(90000) });
  if (response.type === "opaqueredirect") throw new Error("Your session has ended: reload the page to sign in.");
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) throw new Error(page.querySelector("[role=alert]")?.textContent ?? `The console answered ${response.status}.`);
  const updated = [...page.querySelectorAll("[data-live]")].map(update);
  return Boolean(page.body.dataset.liveUrl) || updated.includes(false);
}

// One request is under way at a time, and none while the tab is hidden. With an interval
// of 0, the first goes at once.
async function keepLive() {
  const stale = byId("stale");
  const every = Number(document.body.dataset.liveMs);
  let asOf = new Date();
  for (let live = Boolean(document.body.dataset.liveUrl), wait = every; live; wait = every || 3000) {
    await new Promise((wake) => setTimeout(wake, wait));
    if (document.hidden) await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
    try {
      live = await refresh();
      asOf = new Date();
      stale.hidden = true;
    } catch (error) {
      const why = error.name === "Error" ? error.message : "The console cannot be reached.";
      stale.textContent = `This page is as of ${asOf.toISOString().slice(11, 19)} UTC. ${why}`;
      stale.hidden = false;
    }
  }
}

function moveThroughRows(by) {
  const rows = [...document.querySelectorAll("[data-row]")];
  rows[Math.max(0, rows.indexOf(document.activeElement) + by)]?.focus();
}

let previousKey = "";
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, textarea, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const going = previousKey === "g";
  previousKey = event.key;
  if (going) {
    [...document.querySelectorAll("[data-key]")].find((a) => a.dataset.key === event.key)?.click();
  } else if (event.key === "/") {
    event.preventDefault();
    byId("jump")?.focus();
  } else if (event.key === "j" || event.key === "k") {
    moveThroughRows(event.key === "j" ? 1 : -1);
  }
});

// A reload or a copied URL should not say again that something was just done.
const address = new URL(location);
if (address.searchParams.has("done")) {
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
}

useSignInLink();
addEventListener("hashchange", useSignInLink);
keepLive();
