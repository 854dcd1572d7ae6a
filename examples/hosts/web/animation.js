import { advance } from "./pendulum.js";

const DT = 0.05;
const SHOWN_STEPS = 400;
const [angleSlider, lengthSlider] = document.querySelectorAll("input");
const readout = document.querySelector("output");
const pen = document.querySelector("canvas").getContext("2d");

const energy = ([angle, momentum], length) => (momentum / length) ** 2 / 2 - length * Math.cos(angle);

function line(points, colour) {
  pen.beginPath();
  points.forEach(([x, y]) => pen.lineTo(x, y));
  pen.strokeStyle = colour;
  pen.stroke();
}

function draw([angle], length, errors) {
  pen.clearRect(0, 0, 760, 300);
  pen.lineWidth = 2;
  const bob = [165 + 100 * length * Math.sin(angle), 120 + 100 * length * Math.cos(angle)];
  line([[165, 120], bob], "#222");
  pen.beginPath();
  pen.arc(...bob, 12, 0, 2 * Math.PI);
  pen.fill();

  const largest = Math.max(...errors.map(Math.abs), Number.EPSILON);
  line([[340, 160], [340 + SHOWN_STEPS, 160]], "#ccc");
  line(errors.map((error, i) => [340 + i, 160 - (100 * error) / largest]), "#1f77b4");
  pen.font = "14px system-ui";
  pen.fillText(`Change of energy, within ±${largest.toExponential(1)}`, 340, 40);
}

// Swings until it is released anew, or until a shorter string has thrown it out of the limits.
async function swing(released) {
  let [state, length, startEnergy, errors] = [[released, 0]];
  for (let step = 1; angleSlider.valueAsNumber === released; step++) {
    if (length !== lengthSlider.valueAsNumber) {
      // Pulling the string does work, so the energy is followed afresh.
      length = lengthSlider.valueAsNumber;
      [startEnergy, errors] = [energy(state, length), []];
    }
    state = await advance(state, DT, length);
    if (!state) {
      readout.value = "The state left the model's limits. Releasing it again…";
      return new Promise((resolve) => setTimeout(resolve, 1500));
    }
    errors = [...errors.slice(1 - SHOWN_STEPS), energy(state, length) - startEnergy];
    draw(state, length, errors);
    readout.value = `${released} rad, length ${length}, step ${step}`;
    await new Promise(requestAnimationFrame);
  }
}

for (;;) await swing(angleSlider.valueAsNumber);
