target_sources(drover_batch PRIVATE
  attempts_csv.cpp
  evidence.cpp
  findings.cpp
  history.cpp
  idle_sampler.cpp
  json_writer.cpp
  page.cpp
  page_data.cpp
  page_over_time.cpp
  page_quotas.cpp
  page_timeline.cpp
  page_waits.cpp
  pool_findings.cpp
  series.cpp
  summary.cpp
  table.cpp
  tally.cpp
)

# Joins the named files of page/ into a variable. A change to one of them makes the header anew.
function(drover_read_page_files variable)
  set(joined "")
  foreach(name ${ARGN})
    file(READ page/${name} text)
    string(APPEND joined "${text}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${name})
  endforeach()
  set(${variable} "${joined}" PARENT_SCOPE)
endfunction()

drover_read_page_files(page_template page.html)
drover_read_page_files(page_style page.css)
drover_read_page_files(page_script wording.js charts.js timeline.js sections.js)
configure_file(page/page_template.hpp.in page_template.hpp @ONLY)
set_source_files_properties(page.cpp TARGET_DIRECTORY drover_batch
                            PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
