package org.pytorch.executorch.extension.llm

import pyjvm.executorch.Release

/** As on a phone, the default data path before 1.5 is an empty one, which fails to open. */
class LlmModuleConfig private constructor(settings: ModuleSettings) {
  val modulePath = requireNotNull(settings.modulePath) { REQUIRED }
  val tokenizerPath = requireNotNull(settings.tokenizerPath) { REQUIRED }
  val temperature = settings.temperature
  val dataPath = settings.dataPath
  val modelType = settings.modelType
  val numBos = settings.numBos
  val numEos = settings.numEos
  val loadMode = settings.loadMode

  private class ModuleSettings {
    var modulePath: String? = null
    var tokenizerPath: String? = null
    var temperature = 0.8f
    var dataPath: String? = if (Release.current().isBefore(1, 5)) "" else null
    var modelType = MODEL_TYPE_TEXT
    var numBos = 0
    var numEos = 0
    var loadMode = LOAD_MODE_MMAP
  }

  class Builder internal constructor() {
    private val settings = ModuleSettings()

    fun modulePath(modulePath: String): Builder = apply { settings.modulePath = modulePath }

    fun tokenizerPath(tokenizerPath: String): Builder = apply { settings.tokenizerPath = tokenizerPath }

    fun temperature(temperature: Float): Builder = apply { settings.temperature = temperature }

    fun dataPath(dataPath: String?): Builder = apply { settings.dataPath = dataPath }

    fun modelType(modelType: Int): Builder = apply { settings.modelType = modelType }

    fun numBos(numBos: Int): Builder = apply { settings.numBos = numBos }

    fun numEos(numEos: Int): Builder = apply { settings.numEos = numEos }

    fun loadMode(loadMode: Int): Builder = apply {
      require(loadMode in LOAD_MODE_FILE..LOAD_MODE_MMAP_USE_MLOCK_IGNORE_ERRORS) {
        "Unknown load mode: $loadMode"
      }
      settings.loadMode = loadMode
    }

    fun build(): LlmModuleConfig = LlmModuleConfig(settings)
  }

  companion object {
    const val MODEL_TYPE_TEXT = 1
    const val MODEL_TYPE_TEXT_VISION = 2
    const val MODEL_TYPE_MULTIMODAL = 2
    const val LOAD_MODE_FILE = 0
    const val LOAD_MODE_MMAP = 1
    const val LOAD_MODE_MMAP_USE_MLOCK = 2
    const val LOAD_MODE_MMAP_USE_MLOCK_IGNORE_ERRORS = 3
    private const val REQUIRED = "Module path and tokenizer path are required"

    @JvmStatic fun create(): Builder = Builder()
  }
}
