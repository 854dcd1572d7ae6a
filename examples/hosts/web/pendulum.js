// The exported step. This is all that a JavaScript host needs.
import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";

const session = await ort.InferenceSession.create("pendulum.onnx");

// The next state, or null if this one lies outside the model's limits.
export async function advance(state, dt, length) {
  const { x_next } = await session.run({
    x: new ort.Tensor("float64", Float64Array.from(state), [1, state.length]),
    dt: new ort.Tensor("float64", Float64Array.of(dt), []),
    parameters: new ort.Tensor("float64", Float64Array.of(length), [1, 1]),
  });
  return x_next.data.some(Number.isNaN) ? null : Array.from(x_next.data);
}
