// The report: the address after `#` chooses the <template> to show.
const main = document.getElementById("content");
const pages = new Map([...document.querySelectorAll("template")].map((page) => [page.dataset.address, page.content]));
pages.set("overview", document.createDocumentFragment());
pages.get("overview").append(...main.childNodes);
const scrolled = new Map();
const pictures = new Map();
for (const page of pages.values()) {
  for (const picture of page.querySelectorAll("img[src]")) pictures.set(picture.dataset.picture, picture);
}

async function load(href) {
  return pages.get(href.slice(1));
}

function show(event) {
  const [address, query] = (location.hash.slice(1) || "overview").split("?");
  if (event) scrolled.set(new URL(event.oldURL).hash || "#overview", scrollY);
  main.replaceChildren((pages.get(address) ?? pages.get("left-out")).cloneNode(true));
  for (const picture of main.querySelectorAll("img:not([src])")) {
    picture.src = pictures.get(picture.dataset.picture).getAttribute("src");
  }
  for (const tab of document.querySelectorAll("#tabs a")) {
    tab.ariaCurrent = tab.hash === `#${address.split("/")[0]}` ? "page" : null;
  }
  if (event) {
    main.focus({ preventScroll: true });
    scrollTo(0, scrolled.get(`#${address}`) ?? 0);
  }
  reveal(query);
}

history.scrollRestoration = "manual";
addEventListener("hashchange", show);
show();
