// Keeps the server's pages current, and works their buttons, filters and logs. It builds no markup from text.

/** Between two fetches of a region lie at least this many milliseconds, and some times what the last one took. */
const PAUSE = 700;
const PAUSE_FACTOR = 3;
const PATIENCE = 35000;
const MOST_LOG_LINES = 5000;
const MOST_LOG_CHARACTERS = 2e6;
const THEMES = ["auto", "light", "dark"];

/** @param {string} id */
const byId = (id) => document.getElementById(id);

/** @param {Node} node @returns {string | null} */
const keyOf = (node) => (node instanceof Element ? node.id || node.getAttribute("data-key") : null);

/**
 * Makes the children of `shown` like those of `fresh`. What is unchanged is left alone, so that focus, selection
 * and typing survive.
 * @param {Node} shown @param {Node} fresh
 */
function morph(shown, fresh) {
  const wanted = new Set([...fresh.childNodes].map(keyOf));
  /** @type {Map<string, ChildNode>} */
  const keyed = new Map();
  /** @type {ChildNode[]} */
  const others = [];
  for (const child of [...shown.childNodes]) {
    const key = keyOf(child);
    if (key === null) others.push(child);
    else if (wanted.has(key) && !keyed.has(key)) keyed.set(key, child);
    else child.remove();
  }
  const children = [...fresh.childNodes].map((child) => {
    const key = keyOf(child);
    const old = key === null ? takeFirst(others, child.nodeName) : keyed.get(key);
    if (key !== null) keyed.delete(key);
    return old?.nodeName === child.nodeName ? update(old, child) : child;
  });
  const kept = new Set(children);
  for (const child of [...shown.childNodes]) if (!kept.has(child)) child.remove();
  children.forEach((child, index) => {
    if (shown.childNodes[index] !== child) shown.insertBefore(child, shown.childNodes[index] ?? null);
  });
}

/** @param {ChildNode[]} nodes @param {string} name */
function takeFirst(nodes, name) {
  const index = nodes.findIndex((node) => node.nodeName === name);
  return index < 0 ? undefined : nodes.splice(index, 1)[0];
}

/** @param {ChildNode} shown @param {ChildNode} fresh */
function update(shown, fresh) {
  if (!(shown instanceof Element && fresh instanceof Element)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
  } else if (!shown.hasAttribute("data-keep") && !shown.isEqualNode(fresh)) {
    for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
    morph(shown, fresh);
  }
  return shown;
}

/** An element that is fetched again and again, while it is on the page and the page can be seen. */
class Region {
  timer = 0;
  turn = 0;

  /** @param {string} id @param {(fault: string) => void} report */
  constructor(id, report = () => {}) {
    this.id = id;
    this.report = report;
  }

  async refresh() {
    clearTimeout(this.timer);
    const [turn, began, shown] = [++this.turn, performance.now(), byId(this.id)];
    if (document.hidden) return;
    const fresh = shown && (await this.fetch(shown.dataset.source ?? location.href));
    // A later refresh has overtaken this one, perhaps with other filters.
    if (turn !== this.turn) return;
    if (shown && fresh instanceof Element) {
      const focused = document.activeElement;
      morph(shown, fresh);
      if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
    }
    this.report(typeof fresh === "string" ? fresh : "");
    log.sync();
    const pause = typeof fresh === "string" ? PAUSE : Math.max(PAUSE, PAUSE_FACTOR * (performance.now() - began));
    this.timer = setTimeout(() => this.refresh(), Math.min(pause, PATIENCE));
  }

  /** The element anew, or why not. @param {string} address @returns {Promise<Element | string>} */
  async fetch(address) {
    try {
      const reply = await fetch(address, { signal: AbortSignal.timeout(PATIENCE) });
      const text = await reply.text();
      if (!reply.headers.get("Content-Type")?.startsWith("text/html")) return text || reply.statusText;
      return new DOMParser().parseFromString(text, "text/html").getElementById(this.id) ?? reply.statusText;
    } catch {
      return "mkhub ui does not answer.";
    }
  }
}

const page = new Region("page", (fault) => {
  const [banner, text] = [byId("disconnected"), fault && `This page is out of date. ${fault}`];
  if (banner && banner.textContent !== text) Object.assign(banner, { textContent: text, hidden: !fault });
});
const regions = [page, new Region("timeline"), new Region("pods")];

function refreshAll() {
  for (const region of regions) region.refresh();
}

const log = {
  /** @type {EventSource | null} */
  source: null,
  /** @type {HTMLElement | null} */
  box: null,
  address: "",
  /** @type {string[]} */
  arrived: [],
  characters: 0,

  /** A browser has few connections to one server, so a hidden page gives its own up. */
  sync() {
    const [form, box] = [byId("log-choice"), byId("log")];
    // The pod that was chosen may be gone.
    const everyPod = form?.querySelector("[type=radio]");
    if (everyPod instanceof HTMLInputElement && !document.querySelector("[name=pod]:checked")) everyPod.checked = true;
    const address = form instanceof HTMLFormElement && !document.hidden ? `${form.dataset.address}&${queryOf(form)}` : "";
    if (address === this.address && box === this.box) return;
    this.source?.close();
    Object.assign(this, { source: null, address, box });
    if (!address || !box) return;
    const source = new EventSource(address);
    this.source = source;
    /** @param {MessageEvent<string>} event */
    const remark = (event) => byId("log-remark")?.replaceChildren(JSON.parse(event.data));
    source.addEventListener("open", () => {
      Object.assign(this, { arrived: [], characters: 0 });
      box.replaceChildren();
      byId("log-remark")?.replaceChildren();
    });
    source.addEventListener("line", (event) => {
      if (this.arrived.push(JSON.parse(event.data)) === 1) setTimeout(() => this.show(box), 50);
    });
    source.addEventListener("remark", remark);
    source.addEventListener("end", (event) => {
      source.close();
      remark(event);
    });
  },

  /** It scrolls along, unless the reader has scrolled up. @param {HTMLElement} box */
  show(box) {
    const isAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 24;
    for (const line of this.arrived.splice(0).slice(-MOST_LOG_LINES)) {
      box.append(line);
      this.characters += line.length;
    }
    let lines = box.childNodes.length;
    while (box.firstChild && (lines-- > MOST_LOG_LINES || this.characters > MOST_LOG_CHARACTERS)) {
      this.characters -= box.firstChild.nodeValue?.length ?? 0;
      box.firstChild.remove();
    }
    if (isAtEnd) box.scrollTop = box.scrollHeight;
  },
};

/** Without the empty fields. @param {HTMLFormElement} form */
function queryOf(form) {
  return new URLSearchParams([...new FormData(form)].filter(([, value]) => value).map(([name, value]) => [name, `${value}`]));
}

/** @param {Event} event */
function filter(event) {
  const form = event.target instanceof Element ? event.target.closest("form[role=search]") : null;
  if (!(form instanceof HTMLFormElement)) return log.sync();
  event.preventDefault();
  const query = `${queryOf(form)}`;
  history.replaceState(null, "", query ? `${form.action}?${query}` : form.action);
  page.refresh();
}

/** The dialog keeps what the button said when it was pressed, whatever becomes of the button. @param {DOMStringMap} button */
function confirmAction({ action = "", subject = "", consequence = "", address = "", uid = "" }) {
  const [dialog, confirm, reason] = [byId("confirmation"), byId("confirm"), byId("reason")];
  const form = dialog?.querySelector("form");
  if (!(dialog instanceof HTMLDialogElement && confirm instanceof HTMLButtonElement && form && reason)) return;
  form.reset();
  byId("question")?.replaceChildren(`${action} ${subject}?`);
  byId("consequence")?.replaceChildren(consequence);
  byId("refusal")?.replaceChildren();
  confirm.replaceChildren(action === "Cancel" ? "Cancel the job" : action);
  reason.hidden = action !== "Cordon";
  form.onsubmit = async (event) => {
    event.preventDefault();
    confirm.disabled = true;
    const body = new URLSearchParams([["action", action], ["uid", uid], ...queryOf(form)]);
    const reply = await fetch(address, { method: "POST", body }).catch(() => null);
    const text = (await reply?.text().catch(() => null)) ?? "mkhub ui does not answer. The change may have been made.";
    confirm.disabled = false;
    if (!reply?.ok && dialog.open) return byId("refusal")?.replaceChildren(text);
    dialog.close();
    announce(text);
    refreshAll();
  };
  dialog.showModal();
}

let announcement = 0;

/** @param {string} text */
function announce(text) {
  byId("outcome")?.replaceChildren(text);
  clearTimeout(announcement);
  announcement = setTimeout(() => byId("outcome")?.replaceChildren(), 8000);
}

/** @param {string} theme */
function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  byId("theme")?.replaceChildren(`Theme: ${theme}`);
}

/** A browser may forbid storage. @param {string} [theme] */
function rememberedTheme(theme) {
  try {
    if (theme) localStorage.setItem("theme", theme);
    return localStorage.getItem("theme") ?? "auto";
  } catch {
    return theme ?? "auto";
  }
}

// Before the first paint, so that the other theme does not flash.
setTheme(rememberedTheme());

document.addEventListener("DOMContentLoaded", () => {
  setTheme(rememberedTheme());
  refreshAll();
});
document.addEventListener("visibilitychange", () => {
  refreshAll();
  log.sync();
});
document.addEventListener("input", filter);
document.addEventListener("submit", filter);
document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  if (target.dataset.action) confirmAction(target.dataset);
  if (target.id === "dismiss") target.closest("dialog")?.close();
  if (target.id === "theme") {
    const next = THEMES.indexOf(document.documentElement.dataset.theme ?? "") + 1;
    setTheme(rememberedTheme(THEMES[next % THEMES.length]));
  }
});
document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || event.target instanceof HTMLInputElement || !(search instanceof HTMLElement)) return;
  event.preventDefault();
  search.focus();
});
