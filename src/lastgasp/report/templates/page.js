"use strict";
const filter = document.getElementById("filter");
if (filter) {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const items = all(filter.dataset.items);
  const texts = items.map((item) => item.textContent.toLowerCase());
  const holders = all(".stack, .folded").filter((holder) => holder.querySelector(filter.dataset.items));
  let openBefore = null;

  filter.addEventListener("input", () => {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const active = words.length > 0;
    items.forEach((item, index) => {
      item.hidden = !words.every((word) => texts[index].includes(word));
    });
    if (active) openBefore ??= holders.map((holder) => holder.open);
    holders.forEach((holder, index) => {
      holder.hidden = !holder.querySelector(`${filter.dataset.items}:not([hidden])`);
      if (openBefore) holder.open = active || openBefore[index];
    });
    if (!active) openBefore = null;
    const shown = items.filter((item) => !item.hidden).length;
    document.getElementById("matches").textContent = active ? `${shown} of ${items.length}` : "";
  });

  for (const [button, open] of [["unfold", true], ["fold", false]]) {
    document.getElementById(button).addEventListener("click", () => {
      for (const fold of all(open ? ".group, .stack, .folded" : "details")) fold.open = open;
    });
  }
  document.getElementById("tools").hidden = false;
}
