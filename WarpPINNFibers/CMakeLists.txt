set(MODULE_NAME WarpPINNFibers)

file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.py)
file(GLOB_RECURSE resources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} Resources/*)
slicerMacroBuildScriptedModule(
  NAME ${MODULE_NAME}
  SCRIPTS ${scripts}
  RESOURCES ${resources}
  WITH_GENERIC_TESTS
  )

# The library is installed beside the module. It needs a call of its own, because the macro above silently leaves out
# files from outside this directory.
set(library ${PROJECT_SOURCE_DIR}/WarpPINNFibersLib)
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${library}/*.py)
file(GLOB_RECURSE resources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${library}/*)  # The pages' assets and the segmenter's weights.
list(FILTER resources EXCLUDE REGEX "\\.pyc?$|/py\\.typed$")
ctkMacroCompilePythonScript(
  TARGET_NAME WarpPINNFibersLib
  SCRIPTS "${scripts}"
  RESOURCES "${resources}"
  SOURCE_DIR ${PROJECT_SOURCE_DIR}
  DESTINATION_DIR ${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}
  INSTALL_DIR ${Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR}
  NO_INSTALL_SUBDIR
  )
