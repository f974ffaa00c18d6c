candor_layer(diag PUBLIC fmt::fmt)
file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/docs/findings/*.md")
candor_embed(candor_diag pages.inc ${pages})
