// The dashboard: keeps the page current, and sends its forms.
const POLL_MS = 1000;
const OFFLINE = "The dashboard does not answer. Start it again with `farm ui`.";
const toast = document.getElementById("toast");
let version = "";
let fading;

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

async function load(href) {
  const response = await fetch(href).catch(() => null);
  return response?.ok ? parse(await response.text()) : null;
}

function say(text, stays) {
  clearTimeout(fading);
  if (toast.textContent !== text) toast.textContent = text;
  if (!stays) fading = setTimeout(() => toast.replaceChildren(), 7000);
}

// Changes only what differs, so that focus, selection, typed text and unfolded parts stay as they are.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  if (old.hasAttribute("data-keep")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || name === "tabindex") continue;
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
  const wanted = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...old.children]) if (child.id && !wanted.has(child.id)) child.remove();
  const named = new Map([...old.children].map((child) => [child.id, child]));
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const twin = child.id ? named.get(child.id) : next?.nodeName === child.nodeName && !next.id && next;
    // What lies before an element with an id and was not matched is gone. Moving the element would blur it.
    while (child.id && twin && next && !next.id) next = drop(next);
    if (twin && twin === next) next = next.nextSibling;
    else old.insertBefore(twin || child, next);
    if (twin) patch(twin, child);
  }
  while (next) next = drop(next);
}

function drop(node) {
  const following = node.nextSibling;
  node.remove();
  return following;
}

async function refresh() {
  const response = await fetch(location.href, { headers: { "If-None-Match": version } }).catch(() => null);
  if (!response) return say(OFFLINE, true);
  if (toast.textContent === OFFLINE) say("");
  if (response.status === 304) return;
  if (!response.ok) return say(await response.text());
  const fresh = parse(await response.text());
  version = response.headers.get("ETag");
  document.title = fresh.title;
  for (const part of ["header", "main"]) patch(document.querySelector(part), fresh.querySelector(part));
}

// A page that is slow to make is asked for less often, since the builds need the processor.
async function poll() {
  const began = performance.now();
  try {
    if (!document.hidden) await refresh();
  } finally {
    setTimeout(poll, POLL_MS + Math.min(4 * POLL_MS, 8 * (performance.now() - began)));
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.id === "compare" && new FormData(form).getAll("run").length !== 2) {
    event.preventDefault();
    say("Tick two runs to compare them.");
  }
  if (form.method !== "post") return;
  event.preventDefault();
  const body = new URLSearchParams(new FormData(form, event.submitter));
  const response = await fetch(form.action, { method: "POST", body }).catch(() => null);
  say(response ? await response.text() : OFFLINE);
  if (!response?.ok) return;
  form.reset();
  form.closest("details")?.removeAttribute("open");
  await refresh();
  if (form.action.endsWith("/open")) scrollTo(0, 0);
});

reveal(location.search);
setTimeout(poll, POLL_MS);
