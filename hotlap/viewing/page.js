"use strict";
// By place on the keyboard, not by letter. protocol.py has the messages.
const BUTTONS = {
  ArrowLeft: "Left", ArrowRight: "Right", ArrowUp: "Up", ArrowDown: "Down",
  KeyX: "B", KeyZ: "Y", KeyC: "A", KeyV: "X", KeyA: "L", KeyS: "R", Enter: "Start", KeyQ: "Select",
};
const $ = (selector) => document.querySelector(selector);
const socket = new WebSocket(new URL("socket", location.href.replace(/^http/, "ws")));
socket.binaryType = "arraybuffer";
const held = new Set();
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
socket.onclose = () => drawing.then(() => {
  $("#notice").textContent = "Hotlap has stopped, or another page has taken over. Reload to go on.";
});

function restart() {
  sendInput({ track: $("#track").value });
  document.activeElement.blur();
}

function togglePause() {
  sendInput({ paused: !shown?.paused });
  document.activeElement.blur();
}

function letGo() {
  held.clear();
  if (shown?.human_driving) sendInput({ buttons: [], paused: true });
}

function onKey(event) {
  const down = event.type === "keydown";
  if (event.target === $("#name") || (down && (event.ctrlKey || event.metaKey || event.altKey))) return;
  const button = shown?.human_driving && BUTTONS[event.code];
  const command = { Space: togglePause, KeyR: restart }[event.code];
  if (button || command) event.preventDefault();
  if (event.repeat) return;
  if (button) {
    held[down ? "add" : "delete"](button);
    sendInput(down ? { buttons: [...held], paused: false } : { buttons: [...held] });
  } else if (command && down) {
    command();
  }
}

addEventListener("keydown", onKey);
addEventListener("keyup", onKey);
addEventListener("blur", letGo);
$("#name").onfocus = letGo;
$("#track").onchange = $("#restart").onclick = restart;
$("#pause").onclick = togglePause;
$("form").onsubmit = (event) => {
  event.preventDefault();
  sendInput({ save: $("#name").value });
  document.activeElement.blur();
};
