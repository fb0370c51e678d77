// What Quarto's pages lack for keyboards and screen readers.
"use strict";

// Folded callouts respond only to a pointer, so make their headers keyboard buttons.
for (const header of document.querySelectorAll('.callout-header[data-bs-toggle="collapse"]')) {
  header.tabIndex = 0;
  header.setAttribute("role", "button");
  header.removeAttribute("aria-label"); // the title is a better name than "Toggle callout"
  header.addEventListener("keydown", (event) => {
    if (event.key === "Enter" || event.key === " ") {
      event.preventDefault();
      header.click();
    }
  });
}

// A box that scrolls must take the focus, or a keyboard cannot scroll it.
const observer = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (target.scrollWidth > target.clientWidth) target.tabIndex = 0;
    else target.removeAttribute("tabindex");
  }
});
document.fonts.ready.then(() => {
  const selector = "main :is(pre, div.sourceCode, .table-scroll, .katex-display, .cell-output)";
  for (const box of document.querySelectorAll(selector)) observer.observe(box);
});

const NAVIGATION_LABELS = {
  "#quarto-sidebar": "Contents",
  "#TOC": "On this page",
  ".quarto-secondary-nav": "Menu",
  ".page-navigation": "Previous and next page",
};
for (const [selector, label] of Object.entries(NAVIGATION_LABELS)) {
  document.querySelector(selector)?.setAttribute("aria-label", label);
}
// These labels would hide the visible text, and these controls are not landmarks.
for (const link of document.querySelectorAll(".pagination-link")) link.removeAttribute("aria-label");
for (const toggle of document.querySelectorAll("a[data-bs-toggle][role=navigation]")) {
  toggle.setAttribute("role", "button");
}

// The corner of a table with an unnamed index heads nothing.
for (const header of document.querySelectorAll("main th:empty")) {
  header.replaceWith(Object.assign(document.createElement("td"), { className: "corner" }));
}
