// Draws the page that the address names, whenever that or the server's data changes.

import { address, href } from "./address.js";
import { byId, element, patch, setText } from "./dom.js";
import { adoptKeyFromLink } from "./key.js";
import { showPage } from "./page.js";
import { drawing, serverTrouble } from "./remote.js";
import { siteView } from "./site.js";
import { sitesView } from "./sites.js";

const TICK_MS = 500;
const main = document.querySelector("main");
let shownPlace = null;

function draw() {
  const at = address();
  const place = href({ site: at.site, job: at.job, tab: at.site && at.tab });
  const { titles, content, job } = at.site || at.job ? siteView(at) : sitesView();
  // Another site or job shares no field, button or message with the last one.
  patch(main, element("main", {}, element("div.view", { "data-key": at.site ?? at.job }, content)));
  document.title = [showPage(at, job), ...titles, "Scrapix"].filter(Boolean).join(" · ");
  if (place !== shownPlace) scrollTo(0, 0);
  if (place !== shownPlace && document.activeElement === document.body) {
    main.focus({ preventScroll: true });
  }
  shownPlace = place;
}

function redraw() {
  drawing(draw);
  const trouble = serverTrouble();
  setText(byId("server-error"), trouble && `${trouble}. What you see may be out of date.`);
  main.classList.toggle("stale", Boolean(trouble));
}

function followAddress() {
  adoptKeyFromLink();
  redraw();
}

for (const closer of document.querySelectorAll("[data-closes]")) {
  closer.addEventListener("click", () => closer.closest("dialog").close());
}
addEventListener("redraw", redraw);
addEventListener("hashchange", followAddress);
setInterval(() => document.hidden || redraw(), TICK_MS);
followAddress();
