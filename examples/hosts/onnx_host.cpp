// A time loop on onnxruntime's own library. It prints the state after each step.
//
//   sympzoo export p_sympnet.pendulum --dt 0.1 -o pendulum.onnx
//   c++ -std=c++17 onnx_host.cpp -I$ORT/include -L$ORT/lib -lonnxruntime -o onnx_host
//   ./onnx_host pendulum.onnx 1000 1.0 0.0
#include <onnxruntime_cxx_api.h>

#include <cmath>
#include <cstdio>
#include <filesystem>
#include <string>
#include <vector>

int main(int argc, char **argv) {
    if (argc < 4) {
        std::fprintf(stderr, "usage: %s MODEL.onnx STEPS STATE...\n", argv[0]);
        return 2;
    }
    Ort::Env environment;
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(1);
    Ort::Session session(environment, std::filesystem::path(argv[1]).c_str(), options);

    std::vector<double> x, x_next(argc - 3);
    for (int i = 3; i < argc; i++) x.push_back(std::stod(argv[i]));

    // The tensors are views of the two vectors, so the loop copies no more than the state.
    const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    const int64_t shape[] = {1, static_cast<int64_t>(x.size())};
    auto input = Ort::Value::CreateTensor(memory, x.data(), x.size(), shape, 2);
    auto output = Ort::Value::CreateTensor(memory, x_next.data(), x_next.size(), shape, 2);
    const char *input_name = "x", *output_name = "x_next";

    for (int steps = std::stoi(argv[2]); steps > 0; steps--) {
        session.Run(Ort::RunOptions{nullptr}, &input_name, &input, 1, &output_name, &output, 1);
        if (std::isnan(x_next[0])) {
            std::fprintf(stderr, "The state left the model's limits.\n");
            return 1;
        }
        for (size_t i = 0; i < x.size(); i++) {
            x[i] = x_next[i];
            std::printf("%.17g%c", x[i], i + 1 < x.size() ? ',' : '\n');
        }
    }
}
