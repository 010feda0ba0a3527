package old.app

object Settings {
    @JvmStatic fun size() = BuildConfig.SIZE

    @JvmStatic fun builtAt() = BuildConfig.BUILT_AT

    @JvmStatic fun key() = runCatching { BuildConfig.KEY }.getOrDefault("none")
}
