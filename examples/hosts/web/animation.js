import { advance } from "./pendulum.js";

const DT = 0.05;
const SHOWN_STEPS = 400;
const slider = document.querySelector("input");
const readout = document.querySelector("output");
const pen = document.querySelector("canvas").getContext("2d");

const energy = ([angle, momentum]) => momentum ** 2 / 2 - Math.cos(angle);

function line(points, colour) {
  pen.beginPath();
  points.forEach(([x, y]) => pen.lineTo(x, y));
  pen.strokeStyle = colour;
  pen.stroke();
}

function draw([angle], errors) {
  pen.clearRect(0, 0, 760, 300);
  pen.lineWidth = 2;
  const bob = [150 + 120 * Math.sin(angle), 120 + 120 * Math.cos(angle)];
  line([[150, 120], bob], "#222");
  pen.beginPath();
  pen.arc(...bob, 12, 0, 2 * Math.PI);
  pen.fill();

  const largest = Math.max(...errors.map(Math.abs), Number.EPSILON);
  line([[340, 160], [340 + SHOWN_STEPS, 160]], "#ccc");
  line(errors.map((error, i) => [340 + i, 160 - (100 * error) / largest]), "#1f77b4");
  pen.font = "14px system-ui";
  pen.fillText(`Change of energy, within ±${largest.toExponential(1)}`, 340, 40);
}

try {
  for (;;) {
    const released = slider.valueAsNumber;
    let [state, errors] = [[released, 0], []];
    for (let step = 1; slider.valueAsNumber === released; step++) {
      state = await advance(state, DT);
      errors = [...errors.slice(1 - SHOWN_STEPS), energy(state) - energy([released, 0])];
      draw(state, errors);
      readout.value = `${released} rad, step ${step}`;
      await new Promise(requestAnimationFrame);
    }
  }
} catch (error) {
  readout.value = error.message;
}
