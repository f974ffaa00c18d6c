#include "engine/export.h"

#include <fmt/format.h>

#include "cli/model_flags.h"
#include "config/flags.h"
#include "engine/onnx_export.h"
#include "engine/output_policy.h"

namespace candor::cli {

void run_export(Words words, Console& console) {
  auto invocation = read_model_flags(words, console);
  if (!invocation) return;
  if (invocation->arguments.empty())
    throw usage_fault("there is no file to export to", "name one that ends in .onnx, .pth or .safetensors");
  refuse_extra_arguments(*invocation, 1);
  if (invocation->config.typed("out"))
    console.findings.add(no_effect(invocation->config, "out", "the export goes to the file that is named"));
  const Path file = invocation->arguments.front();
  require_export_format(invocation->recipe, file);
  OutputPolicy(invocation->config).claim(file);

  const Machine machine;
  const Request request{invocation->config, machine, console.findings, console.result};
  const auto trained = invocation->recipe.import_weights(request, "weights");
  if (!trained) return;
  std::string ports;
  if (is_onnx(file)) {
    console.result.update(export_onnx(invocation->recipe, request, *trained, file));
    ports = describe_ports(console.result);
  } else {
    export_weights(invocation->recipe, *trained, file);
  }
  console.result["file"] = file.string();
  console.print(fmt::format("wrote {}\n{}", file.string(), ports));
}

}  // namespace candor::cli
