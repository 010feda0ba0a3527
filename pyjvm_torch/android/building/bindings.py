"""Writes the code through which an app reaches the views of a layout: view binding, and Kotlin synthetics."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from xml.etree import ElementTree

from pyjvm_torch.android.building.manifest import ANDROID
from pyjvm_torch.project.modules import GradleModule

_TOOLS = "{http://schemas.android.com/tools}"
_VIEW = "android.view.View"
_PACKAGES = dict.fromkeys(("View", "ViewGroup", "ViewStub", "SurfaceView", "TextureView"), "android.view")
_PACKAGES["WebView"] = "android.webkit"
_ID = re.compile(r"@\+?(android:)?id/([\w.]+)")

_BINDING = """\
package {namespace}.databinding;

import android.view.LayoutInflater;
import android.view.View;
import android.view.ViewGroup;
import {namespace}.R;

public final class {name} implements androidx.viewbinding.ViewBinding {{
  private final {root} $root;
{fields}
  private {name}(View $view) {{
    $root = ({root}) $view;
{assignments}  }}

  @Override
  public {root} getRoot() {{
    return $root;
  }}

  public static {name} bind(View root) {{
    return new {name}(root);
  }}

{inflaters}
  private View $find(int id, boolean isRequired) {{
    View view = $root.findViewById(id);
    if (view == null && isRequired) {{
      throw new NullPointerException(
          "Missing required view with ID: " + $root.getResources().getResourceName(id));
    }}
    return view;
  }}
}}
"""
_INFLATERS = """\
  public static {name} inflate(LayoutInflater inflater) {{
    return inflate(inflater, null, false);
  }}

  public static {name} inflate(LayoutInflater inflater, ViewGroup parent, boolean attach) {{
    View root = inflater.inflate(R.layout.{layout}, parent, false);
    if (attach) {{
      parent.addView(root);
    }}
    return bind(root);
  }}
"""
_MERGING_INFLATER = """\
  public static {name} inflate(LayoutInflater inflater, ViewGroup parent) {{
    inflater.inflate(R.layout.{layout}, parent);
    return bind(parent);
  }}
"""
# How each kind of owner finds a view, by the package that its properties are in.
_SYNTHETIC_OWNERS = {
    "": {"android.app.Activity": "", "android.app.Dialog": "", "android.app.Fragment": "view!!."},
    ".view": {_VIEW: ""},
}
_ANDROIDX_FRAGMENT = {"androidx.fragment.app.Fragment": "view!!."}


class Field(NamedTuple):
    # Such as "R.id.title".
    constant: str
    view_class: str
    # The layout that it includes, if it is an <include>.
    included: str
    is_always_there: bool
    is_root: bool


def layouts_of(module: GradleModule) -> dict[str, list[ElementTree.Element]]:
    """Each layout's root in each of its configurations, such as portrait and landscape."""
    paths = {
        (path.parent.name, path.stem): path
        for folder in module.folders("res", module.variant)
        for path in sorted(folder.glob("layout*/[!.]*.xml"))
    }
    layouts = defaultdict(list)
    for (_, name), path in paths.items():
        try:
            layouts[name].append(ElementTree.parse(path).getroot())
        except ElementTree.ParseError:
            continue  # aapt2 reports it, with the line.
    return layouts


def view_bindings(modules: list[GradleModule]) -> Iterator[tuple[str, str]]:
    """The path and text of each class. A module may include a layout of one after it."""
    classes: dict[str, str] = {}
    for module in (each for each in reversed(modules) if "viewBinding" in each.features):
        layouts = {
            name: roots
            for name, roots in layouts_of(module).items()
            if roots[0].tag != "layout" and roots[0].get(f"{_TOOLS}viewBindingIgnore") != "true"
        }
        package = f"{module.namespace}.databinding"
        classes |= {name: f"{package}.{_class_name(name)}" for name in layouts}
        for name, roots in layouts.items():
            yield f"{package}/{_class_name(name)}.java", _binding(str(module.namespace), name, roots, classes)


def _binding(
    namespace: str, layout: str, roots: list[ElementTree.Element], classes: Mapping[str, str]
) -> str:
    fields, assignments = "", ""
    for name, field in _fields(roots).items():
        variable = _camel_case(name)
        view = "$view" if field.is_root else f"$find({field.constant}, {str(field.is_always_there).lower()})"
        if java_type := classes.get(field.included):
            value = (
                f"{view} == null ? null : {java_type.removeprefix(f'{namespace}.databinding.')}.bind({view})"
            )
        else:
            java_type, value = field.view_class, f"({field.view_class}) {view}"
        fields += f"  public final {java_type} {variable};\n"
        assignments += f"    this.{variable} = {value};\n"
    names = {"namespace": namespace, "name": _class_name(layout), "layout": layout}
    inflaters = (_MERGING_INFLATER if roots[0].tag == "merge" else _INFLATERS).format(**names)
    root = _common_class(roots)
    return _BINDING.format(root=root, fields=fields, assignments=assignments, inflaters=inflaters, **names)


def synthetics(module: GradleModule, kotlin_text: str) -> Iterator[tuple[str, str]]:
    """The path and text of what ``kotlinx.android.synthetic`` gave, for the layouts that the code imports."""
    layouts, has_fragments = layouts_of(module), "androidx.fragment." in kotlin_text
    imports = re.findall(r"\b(kotlinx\.android\.synthetic\.\w+\.(\w+))(\.view\b)?", kotlin_text)
    for package, layout, suffix in sorted({each for each in imports if each[1] in layouts}):
        owners = _SYNTHETIC_OWNERS[suffix] | (_ANDROIDX_FRAGMENT if has_fragments and not suffix else {})
        lines = [
            f"val {owner}.`{name}` get() = this.{finder}findViewById<{field.view_class}>({field.constant})\n"
            for name, field in _fields(layouts[layout]).items()
            for owner, finder in owners.items()
        ]
        text = f"package {package}{suffix}\n\nimport {module.namespace}.R\n\n{''.join(lines)}"
        yield f"{package}{suffix}/Views.kt", text


def _fields(roots: list[ElementTree.Element]) -> dict[str, Field]:
    found: dict[tuple[str, str], dict[int, ElementTree.Element]] = defaultdict(dict)
    for number, root in enumerate(roots):
        for element in root.iter():
            named = _ID.fullmatch(element.get(f"{{{ANDROID}}}id", ""))
            if named and element.tag not in ("fragment", "merge", "tag"):
                found["android.R" if named[1] else "R", named[2].replace(".", "_")].setdefault(
                    number, element
                )
    return {
        name: Field(
            f"{r_class}.id.{name}",
            _common_class(list(elements.values())),
            next(iter(elements.values())).get("layout", "").removeprefix("@layout/"),
            len(elements) == len(roots),
            all(elements.get(number) is root for number, root in enumerate(roots)),
        )
        for (r_class, name), elements in found.items()
    }


def _common_class(elements: list[ElementTree.Element]) -> str:
    classes = {_view_class(element) for element in elements}
    return classes.pop() if len(classes) == 1 else _VIEW


def _view_class(element: ElementTree.Element) -> str:
    tag = element.get("class", "") if element.tag == "view" else element.tag
    name = element.get(f"{_TOOLS}viewBindingType", tag)
    if name in ("merge", "include", "fragment") or not re.fullmatch(r"[\w.$]+", name):
        return _VIEW
    return name.replace("$", ".") if "." in name else f"{_PACKAGES.get(name, 'android.widget')}.{name}"


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word[:1].upper() + word[1:] for word in rest)


def _class_name(layout: str) -> str:
    return _camel_case(f"_{layout}") + "Binding"
