// The exported step. This is all that a JavaScript host needs.
import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";

const session = await ort.InferenceSession.create("pendulum.onnx");

export async function advance(state, dt) {
  const { x_next } = await session.run({
    x: new ort.Tensor("float64", Float64Array.from(state), [1, state.length]),
    dt: new ort.Tensor("float64", Float64Array.of(dt), []),
  });
  if (x_next.data.some(Number.isNaN)) throw new Error("The state left the model's limits.");
  return Array.from(x_next.data);
}
