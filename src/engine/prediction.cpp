#include "engine/prediction.h"

#include "engine/evaluate.h"

namespace candor {

Predictions predict_each(const ValidationSet& samples, const Request& request, const Model& model,
                         const nn::StepContext& context, std::string (*text_of)(const Json& prediction)) {
  Evaluation evaluation = evaluate(model, samples, request.machine, context);
  for (const Finding& finding : evaluation.findings) request.findings.add(finding);
  Predictions predictions{.json = std::move(evaluation.predictions), .files = std::move(evaluation.files)};
  for (const Json& prediction : predictions.json) predictions.text += text_of(prediction);
  return predictions;
}

}  // namespace candor
