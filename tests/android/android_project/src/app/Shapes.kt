package app

import android.graphics.Rect

fun Rect.area(): Int = Arithmetic.times(width(), height())
