// `eval` and `predict`: the commands that run a trained model.
#include <fmt/format.h>

#include <iostream>

#include "cli/conversation.h"
#include "cli/describe.h"
#include "cli/model_flags.h"
#include "cli/ranks.h"
#include "config/flags.h"
#include "engine/agreement.h"
#include "engine/checkpoint.h"
#include "engine/evaluate.h"
#include "engine/learner.h"
#include "engine/output_policy.h"
#include "engine/run_folder.h"
#include "engine/trained_samples.h"
#include "formats/spelling.h"
#include "formats/text_file.h"
#include "formats/unicode.h"
#include "ranks/ranks.h"

namespace candor::cli {
namespace {

// Sets the machine up, reads the weights, and calls `use` with the model if nothing is at fault.
template <class Use>
void with_model(Invocation& invocation, Console& console, const Use& use) {
  // So that scores, predictions and the ONNX export agree.
  if (invocation.config.text("precision") == "auto")
    invocation.config.set("precision", {std::string("fp32"), invocation.config.origin("precision"), false});
  const Machine machine = set_up_machine(invocation.config, console.findings);
  const Request request{invocation.config, machine, console.findings, console.result};
  std::optional<Trained> trained = invocation.recipe.import_weights(request, "weights");
  if (!trained) return;
  const auto model = load_model(invocation.recipe, *trained, machine.device);
  trained->weights.clear();
  VerifiedKernels kernels(machine, console.findings);
  use(request, trained->spec, *model, kernels.context());
}

void write_results(const Files& files, const Path& folder, const Config& config, Console& console) {
  OutputPolicy(config).write_files(folder, files);
  for (const auto& [name, text] : files) console.print(fmt::format("results: {}\n", (folder / name).string()));
}

// "-" stands for the lines of standard input.
std::vector<std::string> expand_inputs(const std::vector<std::string>& arguments) {
  std::vector<std::string> inputs;
  for (const std::string& argument : arguments) {
    if (argument != "-") {
      inputs.push_back(argument);
      continue;
    }
    // File names need not be UTF-8, and `find` prints them as they are.
    std::string bytes(std::istreambuf_iterator<char>(std::cin), {});
    if (!default_encoding() && bytes.find('\0') == std::string::npos) bytes = with_bytes_escaped(bytes);
    const TextFile text("-", bytes);
    for (const std::string_view line : text.line_views()) inputs.push_back(as_on_disk(line));
  }
  return inputs;
}

void hold_conversation(Invocation& invocation, Console& console) {
  const Recipe& recipe = invocation.recipe;
  with_model(invocation, console,
             [&](const Request& request, const Json& spec, const Model& model, nn::StepContext context) {
               const Rng rng = Rng(request.config.integer("seed")).fork("replies");
               request.result["predictions"] = Json::array();
               converse(invocation.arguments, recipe.predict_style().prompt, console, [&](const std::string& line) {
                 Json& answers = request.result["predictions"];
                 context.rng = rng.fork(answers.size());
                 const Predictions answer = recipe.predict(request, spec, model, context, {&line, 1});
                 answers.push_back(answer.json.at(0));
                 console.print(answer.text);
               });
             });
}

}  // namespace

void score_weights(Invocation& invocation, Console& console) {
  const Recipe& recipe = invocation.recipe;
  with_model(
      invocation, console,
      [&](const Request& request, const Json& spec, const Model& model, const nn::StepContext& context) {
        const std::optional<Scoring> scoring = recipe.prepare_scoring(request, spec);
        if (!scoring) return;
        require_same_scoring(*scoring, model);
        report_trained_samples({request.config.text("weights")}, scoring->contents, request.findings);
        const auto rebuilt = scoring->spec.is_null() ? nullptr
                                                     : load_model(recipe, {scoring->spec, model.parameters.values()},
                                                                  request.machine.device);
        const Evaluation evaluation = evaluate(rebuilt ? *rebuilt : model, *scoring->samples, request.machine, context);
        pool_findings(request.findings);
        if (!ranks::is_first()) return;
        for (const Finding& finding : evaluation.findings) request.findings.add(finding);
        if (!evaluation.metrics.empty()) {
          request.result.update(
              {{"metrics", evaluation.metrics}, {"baseline", scoring->baseline}, {"by_class", evaluation.by_class}});
          if (!evaluation.interval.empty()) request.result["interval"] = evaluation.interval;
          compare_with_baseline(recipe.metric(), evaluation, scoring->baseline, "scored", request.findings);
          console.print(fmt::format(
              "{}\n{}{}{}\n{}", describe_classes(request.result), describe_check(request.result),
              scoring->baseline.empty() ? "" : fmt::format("with no model, {}\n", metrics_text(scoring->baseline)),
              recipe.explain_metrics(evaluation.metrics), describe_interval(request.result)));
        } else {
          request.result["predictions"] = evaluation.predictions;
          console.print(
              "the samples have no labels, so there is no score; --out DIR or --json gives the predictions\n");
        }
        if (const auto folder = request.config.path("out"))
          write_results(evaluation.files, folder->value, request.config, console);
      });
}

void run_eval(Words words, Console& console) {
  auto invocation = read_model_flags(words, console);
  if (!invocation) return;
  refuse_extra_arguments(*invocation, 0);
  join_ranks("eval", words, invocation->config, console);
  score_weights(*invocation, console);
}

void run_predict(Words words, Console& console) {
  auto invocation = read_model_flags(words, console);
  if (!invocation) return;
  invocation->config.forget({"skip-bad"});
  if (invocation->arguments.empty() && !invocation->recipe.predict_style().flags_may_name_inputs)
    throw usage_fault("there is nothing to predict on", "name the inputs, or - to read them from standard input");
  if (invocation->config.typed("out") && !invocation->recipe.predict_style().writes_files)
    console.findings.add(no_effect(invocation->config, "out", "predictions go to standard output"));
  if (!invocation->recipe.predict_style().prompt.empty()) {
    hold_conversation(*invocation, console);
    return;
  }
  const std::vector<std::string> inputs = expand_inputs(invocation->arguments);
  with_model(*invocation, console,
             [&](const Request& request, const Json& spec, const Model& model, const nn::StepContext& context) {
               const Predictions predictions = invocation->recipe.predict(request, spec, model, context, inputs);
               request.result["predictions"] = predictions.json;
               if (!console.as_json()) console.print(predictions.text);
             });
}

}  // namespace candor::cli
