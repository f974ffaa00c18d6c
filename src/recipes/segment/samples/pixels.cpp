#include "recipes/segment/samples/pixels.h"

#include "formats/unchanged.h"
#include "media/colours.h"
#include "recipes/segment/samples/facts.h"

namespace candor::segment {

Planes colours_of(media::Raster raster, std::optional<int> channels) {
  media::look_up_palette(raster);
  const media::Alpha alpha = media::alpha_use(raster);
  const bool keeps_alpha = channels ? channels == raster.planes.channels : alpha == media::Alpha::Band;
  if (!keeps_alpha) media::remove_alpha(raster, alpha == media::Alpha::Transparency);
  media::merge_grey(raster.planes);
  return std::move(raster.planes);
}

Fault changed_since_audit(const Source& source) {
  return media::fault_at(Code::SampleChanged, source.place(), "is not what it was when it was checked",
                         "it has changed since", "run the command again, and leave the data as it is meanwhile");
}

Planes read_image(const Sample& sample, int channels, const PixelRanges& ranges) {
  const Source& source = sample.image_source;
  require_unchanged(
      source.file, [&] { return facts_of_image(source).digest == sample.image.digest; }, source.place().text());
  Planes image = colours_of(source.read(), channels);
  const bool has_its_channels = sample.image.channels_with_alpha > 0 || image.channels == sample.image.channels;
  if (image.height != sample.image.height || image.width != sample.image.width || !has_its_channels)
    throw changed_since_audit(sample.image_source);
  ranges.normalise(image, sample.image);
  return media::with_channels(std::move(image), channels);
}

}  // namespace candor::segment
