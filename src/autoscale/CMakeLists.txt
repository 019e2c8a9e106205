target_sources(drover_batch PRIVATE
)
