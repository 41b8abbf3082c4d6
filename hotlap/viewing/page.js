"use strict";
// By place on the keyboard, not by letter. protocol.py has the messages.
const BUTTONS = {
  ArrowLeft: "Left", ArrowRight: "Right", ArrowUp: "Up", ArrowDown: "Down",
  KeyX: "B", KeyZ: "Y", KeyC: "A", KeyV: "X", KeyA: "L", KeyS: "R", Enter: "Start", KeyQ: "Select",
};
// By place in a browser's standard layout, which is the SNES pad's.
const PAD_BUTTONS = [
  "B", "A", "Y", "X", "L", "R", "L", "R", "Select", "Start", null, null, "Up", "Down", "Left", "Right",
];
const TAKEN_OVER = 4000;
const $ = (selector) => document.querySelector(selector);
const socket = new WebSocket(new URL("socket", location.href.replace(/^http/, "ws")));
socket.binaryType = "arraybuffer";
const held = new Set();
let padHeld = new Set();
let shown = null;
let drawing = Promise.resolve();

function send(text) {
  if (socket.readyState === WebSocket.OPEN) socket.send(text);
}
const sendInput = (fields) => send(JSON.stringify(fields));

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}
const row = (...cells) => element("tr", ...cells.map((cell) => element("td", cell)));

function barRow([action, value, length]) {
  const bar = element("div");
  bar.style.width = `${95 * length}%`;
  const made = row(action, bar, value.toPrecision(3));
  made.classList.toggle("best", length === 1);
  return made;
}

function showCaption(caption) {
  if (!shown) {
    document.title = `${caption.title} - Hotlap`;
    $("h1").textContent = caption.title;
    $("#track").append(...caption.tracks.map((name) => new Option(name, name)));
    $("#track").hidden = $("#restart").hidden = !caption.tracks.length;
    $("#wheel").hidden = !caption.human_driving;
  }
  if (caption.track !== shown?.track) $("#track").value = caption.track;
  // Rewriting the text would drop a selection, and the notice can be a command to copy.
  if (caption.notice !== shown?.notice) $("#notice").textContent = caption.notice;
  if (caption.result !== shown?.result) {
    $("#result p").textContent = caption.result;
    $("#result").hidden = !caption.result;
  }
  if (caption.paused !== shown?.paused) $("#pause").textContent = caption.paused ? "Go on" : "Pause";
  $("#facts").replaceChildren(...Object.entries(caption.facts).map((fact) => row(...fact)));
  $("#mind").hidden = !caption.bars.length;
  $("#bars").replaceChildren(...caption.bars.map(barRow));
  shown = caption;
}

async function showScene(bytes) {
  const end = bytes.indexOf(10);
  const { sizes, caption } = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
  if (sizes.length) {
    const sheet = await createImageBitmap(new Blob([bytes.subarray(end + 1)]));
    while ($("#seen").children.length < sizes.length - 1) $("#seen").append(element("canvas"));
    $("#sees").hidden = sizes.length < 2;
    let top = 0;
    for (const [index, canvas] of [$("#game"), ...$("#seen").children].entries()) {
      [canvas.width, canvas.height] = sizes[index];
      canvas.getContext("2d").drawImage(sheet, 0, -top);
      top += canvas.height;
    }
    sheet.close();
  }
  showCaption(caption);
  send("drawn");
}

socket.onmessage = ({ data }) => {
  drawing = drawing.then(() => showScene(new Uint8Array(data)));
};
socket.onclose = ({ code }) => drawing.then(() => {
  $("#notice").textContent = code === TAKEN_OVER
    ? "Another tab has taken over. Reload this one to take the game back."
    : "Hotlap has stopped. Run its command again, and open the address that it prints.";
});

function act(fields) {
  sendInput(fields);
  document.activeElement.blur(); // so that keys drive again
}
const restart = () => act({ restart: true });
const togglePause = () => act({ paused: !shown?.paused });
const nameToSave = () => $("#name").focus();

function sendButtons(pressed) {
  const buttons = [...new Set([...held, ...padHeld])];
  sendInput(pressed ? { buttons, paused: false, dismiss: true } : { buttons });
}

// A browser has no events for a gamepad's buttons.
function pollGamepads() {
  const now = new Set();
  for (const pad of document.hasFocus() ? navigator.getGamepads().filter(Boolean) : []) {
    PAD_BUTTONS.forEach((name, index) => name && pad.buttons[index]?.pressed && now.add(name));
    if (Math.abs(pad.axes[0]) > 0.5) now.add(pad.axes[0] < 0 ? "Left" : "Right");
  }
  const pressed = [...now].some((name) => !padHeld.has(name));
  if (shown?.human_driving && (pressed || now.size !== padHeld.size)) {
    padHeld = now;
    sendButtons(pressed);
  }
  requestAnimationFrame(pollGamepads);
}

function letGo() {
  held.clear();
  if (shown?.human_driving) sendInput({ buttons: [], paused: true });
}

function onKey(event) {
  const down = event.type === "keydown";
  if (down && event.code === "Escape") document.activeElement.blur();
  // A control that was reached with Tab keeps the keys that work it.
  const works = /^(Enter|Space|Arrow)/.test(event.code) && event.target.matches("button, select");
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  if (event.target === $("#name") || (down && (works || modified))) return;
  const button = shown?.human_driving && BUTTONS[event.code];
  const command = { Space: togglePause, KeyR: restart, KeyN: nameToSave }[event.code];
  if (down && (button || command)) event.preventDefault();
  if (event.repeat) return;
  if (button) {
    held[down ? "add" : "delete"](button);
    sendButtons(down);
  } else if (down && command) {
    command();
  } else if (down && event.code !== "Tab") {
    sendInput({ dismiss: true });
  }
}

addEventListener("keydown", onKey);
addEventListener("keyup", onKey);
addEventListener("blur", letGo);
$("#name").onfocus = letGo;
$("#track").onchange = () => act({ track: $("#track").value });
$("#restart").onclick = restart;
$("#result").onclick = () => sendInput({ dismiss: true });
$("#pause").onclick = togglePause;
$("form").onsubmit = (event) => {
  event.preventDefault();
  act({ [event.submitter.name]: $("#name").value });
};
pollGamepads();
