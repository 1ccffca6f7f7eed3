// Shows times in the viewer's own zone, and keeps an open page up to date. Every page works without it.
"use strict";

const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
const relative = new Intl.RelativeTimeFormat(undefined, {style: "short"});
const formats = {
  today: new Intl.DateTimeFormat(undefined, {hour: "numeric", minute: "2-digit"}),
  thisYear: new Intl.DateTimeFormat(undefined, {month: "short", day: "numeric", hour: "numeric", minute: "2-digit"}),
  earlier: new Intl.DateTimeFormat(undefined, {dateStyle: "medium", timeStyle: "short"}),
  seconds: new Intl.DateTimeFormat(undefined, {timeStyle: "medium"}),
  whole: new Intl.DateTimeFormat(undefined, {dateStyle: "full", timeStyle: "long"}),
};

function worded(moment, style) {
  const now = new Date();
  if (style === "ago") {
    const seconds = (moment - now) / 1000;
    const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
    return unit ? relative.format(Math.trunc(seconds / size), unit) : "just now";
  }
  if (style === "seconds") return formats.seconds.format(moment);
  if (moment.toDateString() === now.toDateString()) return formats.today.format(moment);
  return formats[moment.getFullYear() === now.getFullYear() ? "thisYear" : "earlier"].format(moment);
}

function showTimes() {
  for (const time of document.querySelectorAll("time[data-style]")) {
    const moment = new Date(time.dateTime);
    time.textContent = worded(moment, time.dataset.style);
    time.title = formats.whole.format(moment);
  }
  // A form with dates in it sends the zone that they are meant in.
  for (const field of document.querySelectorAll("input[data-time-zone]")) {
    field.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
  }
}

function showLost(which, cause) {
  for (const banner of document.querySelectorAll("#lost > *")) banner.hidden = banner.id !== which;
  for (const age of document.querySelectorAll("#lost time")) age.dateTime = document.getElementById("page").dataset.at;
  if (cause) document.getElementById("cause").textContent = cause;
  showTimes();
}

// A refresh must not undo what the viewer has opened, typed or chosen.
Idiomorph.defaults.callbacks.beforeAttributeUpdated = (name, element) =>
  !(["open", "value", "checked", "selected"].includes(name) && element.type !== "hidden");
Idiomorph.defaults.callbacks.beforeNodeMorphed = (element) => !(element.dataset && "keep" in element.dataset);

document.addEventListener("htmx:beforeRequest", (event) => {
  const settled = "settled" in document.getElementById("page").dataset;
  if (document.hidden || settled) event.preventDefault();
});
document.addEventListener("htmx:afterSwap", () => showLost(null));
for (const failure of ["htmx:sendError", "htmx:timeout", "htmx:responseError"]) {
  document.addEventListener(failure, ({detail: {xhr}}) => {
    // Only an answer of the server's own says which part is down. Without one, it is the server.
    const cause = new DOMParser().parseFromString(xhr.responseText, "text/html").getElementById("problem")?.textContent;
    showLost(xhr.status === 401 ? "signed-out" : cause ? "unanswered" : "offline", cause);
  });
}
// After Back, a browser puts into a filter's fields what was last typed, and not what the list was filtered by.
addEventListener("pageshow", () => {
  for (const form of document.querySelectorAll("form[method=get]")) form.reset();
  showTimes();
});
document.addEventListener("change", (event) => {
  if (event.target.matches("form[method=get] select")) event.target.form.requestSubmit();
});
document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});
showTimes();
// An age goes on growing while nothing refreshes the page.
setInterval(showTimes, 5000);
