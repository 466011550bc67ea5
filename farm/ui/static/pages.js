// What the dashboard and the report share. Each of them defines `load(href)`, which gives a page's content.
"use strict";
const MAX_HITS = 200;
let searches = 0;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function zoom(picture) {
  const dialog = document.getElementById("zoom");
  dialog.querySelector("img")?.remove();
  dialog.append(element("img", { src: picture.src, alt: picture.alt }));
  dialog.showModal();
}

function hit(chapter, number, text, found) {
  const end = found.index + found[0].length;
  const link = element(
    "a",
    { href: `${chapter.getAttribute("href")}?entry=${number}` },
    text.slice(Math.max(0, found.index - 60), found.index),
    element("mark", {}, found[0]),
    text.slice(end, end + 100),
  );
  return element("li", {}, element("b", {}, chapter.dataset.chapter), link);
}

// Goes through the pages of every conversation, and lists what it finds as it goes.
async function search(form) {
  const [status, hits] = form.parentElement.querySelectorAll(":scope > p, :scope > ol");
  const query = form.elements.q.value.trim();
  const pattern = new RegExp(query.replace(/[^\w\s]/g, "\\$&"), "i");
  const mine = ++searches;
  hits.replaceChildren();
  status.textContent = query && "Searching…";
  if (!query) return;
  let leftOut = 0;
  for (const chapter of (await load(form.dataset.index)).querySelectorAll("[data-chapter]")) {
    const page = await load(chapter.getAttribute("href"));
    if (mine !== searches) return;
    leftOut += !page;
    page?.querySelectorAll(".entry").forEach(({ textContent }, number) => {
      const found = pattern.exec(textContent);
      if (found && hits.children.length < MAX_HITS) hits.append(hit(chapter, number, textContent, found));
    });
    if (hits.children.length === MAX_HITS) break;
  }
  const count = hits.children.length;
  status.textContent = count === MAX_HITS ? `The first ${count} matches.` : `${count} match${count === 1 ? "" : "es"}.`;
  if (leftOut) status.append(` ${leftOut} pages could not be searched.`);
}

// Unfolds the entry that a search led to.
function reveal(query) {
  const entry = document.querySelectorAll(".entry")[new URLSearchParams(query).get("entry")];
  if (!entry) return;
  entry.querySelector("details")?.setAttribute("open", "");
  entry.tabIndex = -1;
  entry.focus();
}

document.addEventListener("click", (event) => {
  const picture = event.target.closest("button.picture");
  if (picture) zoom(picture.querySelector("img"));
  else if (event.target.closest("#zoom")) document.getElementById("zoom").close();
  else if (event.target.closest(".skip")) document.getElementById("content").focus();
  else return;
  event.preventDefault();
});

document.addEventListener("submit", (event) => {
  if (!event.target.dataset.index) return;
  event.preventDefault();
  search(event.target);
});

// The arrow keys move between the cells of the grid.
document.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  const cell = event.target.closest(".grid td");
  if (!step || !cell || event.altKey || event.metaKey) return;
  const row = cell.closest("table").rows[cell.parentElement.rowIndex + step[0]];
  row?.cells[cell.cellIndex + step[1]]?.querySelector("a")?.focus();
  event.preventDefault();
});
