<?xml version="1.0" encoding="UTF-8"?>
<!-- Buttons.cls acts on each button's tag. -->
<customUI xmlns="http://schemas.microsoft.com/office/2009/07/customui">
  <ribbon>
    <tabs>
      <tab id="xlfit.tab" label="xlfit">
        <group id="xlfit.fitting" label="Fit">
          <button id="xlfit.fit.linear" tag="fit linear" label="Line" onAction="XlfitButton"
                  size="large" imageMso="ChartTrendline"
                  supertip="Fit a straight line on a new sheet. Select the data first: x, then y."/>
          <menu id="xlfit.polynomials" label="Polynomial" size="large" imageMso="ChartTypeLineInsertGallery"
                supertip="Fit a polynomial on a new sheet. Select the data first: x, then y.">
            <button id="xlfit.fit.poly2" tag="fit poly2" label="Quadratic" onAction="XlfitButton"/>
            <button id="xlfit.fit.poly3" tag="fit poly3" label="Cubic" onAction="XlfitButton"/>
            <button id="xlfit.fit.poly4" tag="fit poly4" label="Degree 4" onAction="XlfitButton"/>
            <button id="xlfit.fit.poly5" tag="fit poly5" label="Degree 5" onAction="XlfitButton"/>
            <button id="xlfit.fit.poly6" tag="fit poly6" label="Degree 6" onAction="XlfitButton"/>
            <button id="xlfit.fit.poly7" tag="fit poly7" label="Degree 7" onAction="XlfitButton"/>
            <button id="xlfit.fit.poly8" tag="fit poly8" label="Degree 8" onAction="XlfitButton"/>
            <button id="xlfit.fit.poly9" tag="fit poly9" label="Degree 9" onAction="XlfitButton"/>
            <button id="xlfit.fit.poly10" tag="fit poly10" label="Degree 10" onAction="XlfitButton"/>
          </menu>
          <menu id="xlfit.curves" label="Curve" size="large" imageMso="ChartTypeXYScatterInsertGallery"
                supertip="Fit a named curve on a new sheet. It needs no starting values.">
            <button id="xlfit.fit.exponential" tag="fit exponential" label="Exponential" onAction="XlfitButton"/>
            <button id="xlfit.fit.decay" tag="fit decay" label="Decay to a plateau" onAction="XlfitButton"/>
            <button id="xlfit.fit.biexponential" tag="fit biexponential" label="Two exponentials" onAction="XlfitButton"/>
            <button id="xlfit.fit.power" tag="fit power" label="Power" onAction="XlfitButton"/>
            <button id="xlfit.fit.logarithmic" tag="fit logarithmic" label="Logarithmic" onAction="XlfitButton"/>
            <button id="xlfit.fit.logistic" tag="fit logistic" label="Logistic" onAction="XlfitButton"/>
            <button id="xlfit.fit.gompertz" tag="fit gompertz" label="Gompertz" onAction="XlfitButton"/>
            <button id="xlfit.fit.gaussian" tag="fit gaussian" label="Gaussian peak" onAction="XlfitButton"/>
            <button id="xlfit.fit.lorentzian" tag="fit lorentzian" label="Lorentzian peak" onAction="XlfitButton"/>
            <button id="xlfit.fit.michaelis-menten" tag="fit michaelis-menten" label="Michaelis-Menten" onAction="XlfitButton"/>
            <button id="xlfit.fit.4pl" tag="fit 4pl" label="Dose-response (4PL)" onAction="XlfitButton"/>
            <button id="xlfit.fit.4pl-log" tag="fit 4pl-log" label="Dose-response (4PL), log dose" onAction="XlfitButton"/>
            <button id="xlfit.fit.5pl" tag="fit 5pl" label="Dose-response (5PL)" onAction="XlfitButton"/>
            <button id="xlfit.fit.sine" tag="fit sine" label="Sine" onAction="XlfitButton"/>
          </menu>
          <button id="xlfit.fit.custom" tag="fit custom" label="Custom formula" onAction="XlfitButton"
                  size="large" imageMso="FunctionWizard"
                  supertip="Fit a formula that you type, such as a*exp(-k*x)+c."/>
          <button id="xlfit.best" tag="best" label="Best fit" onAction="XlfitButton"
                  size="large" imageMso="AcceptInvitation"
                  supertip="Rank the models that suit the selected data, and show the best."/>
          <menu id="xlfit.columns" label="Fit each column" size="large" imageMso="TableColumnSelect"
                supertip="Fit one model to every column of y. Select x, then the columns of y.">
            <button id="xlfit.each.linear" tag="each linear" label="Line" onAction="XlfitButton"/>
            <button id="xlfit.each.poly2" tag="each poly2" label="Quadratic" onAction="XlfitButton"/>
            <button id="xlfit.each.poly3" tag="each poly3" label="Cubic" onAction="XlfitButton"/>
            <button id="xlfit.each.exponential" tag="each exponential" label="Exponential" onAction="XlfitButton"/>
            <button id="xlfit.each.decay" tag="each decay" label="Decay to a plateau" onAction="XlfitButton"/>
            <button id="xlfit.each.biexponential" tag="each biexponential" label="Two exponentials" onAction="XlfitButton"/>
            <button id="xlfit.each.power" tag="each power" label="Power" onAction="XlfitButton"/>
            <button id="xlfit.each.logarithmic" tag="each logarithmic" label="Logarithmic" onAction="XlfitButton"/>
            <button id="xlfit.each.logistic" tag="each logistic" label="Logistic" onAction="XlfitButton"/>
            <button id="xlfit.each.gompertz" tag="each gompertz" label="Gompertz" onAction="XlfitButton"/>
            <button id="xlfit.each.gaussian" tag="each gaussian" label="Gaussian peak" onAction="XlfitButton"/>
            <button id="xlfit.each.lorentzian" tag="each lorentzian" label="Lorentzian peak" onAction="XlfitButton"/>
            <button id="xlfit.each.michaelis-menten" tag="each michaelis-menten" label="Michaelis-Menten" onAction="XlfitButton"/>
            <button id="xlfit.each.4pl" tag="each 4pl" label="Dose-response (4PL)" onAction="XlfitButton"/>
            <button id="xlfit.each.4pl-log" tag="each 4pl-log" label="Dose-response (4PL), log dose" onAction="XlfitButton"/>
            <button id="xlfit.each.5pl" tag="each 5pl" label="Dose-response (5PL)" onAction="XlfitButton"/>
            <button id="xlfit.each.sine" tag="each sine" label="Sine" onAction="XlfitButton"/>
            <button id="xlfit.each.custom" tag="each custom" label="Custom formula" onAction="XlfitButton"/>
          </menu>
        </group>
        <group id="xlfit.optimise" label="Optimise">
          <button id="xlfit.template.qp" tag="template qp" label="Quadratic programme" onAction="XlfitButton"
                  size="large" imageMso="CalculateNow"
                  supertip="Add a sheet with a worked quadratic programme to edit."/>
          <button id="xlfit.template.frontier" tag="template frontier" label="Efficient frontier" onAction="XlfitButton"
                  size="large" imageMso="ChartTypeLineInsertGallery"
                  supertip="Add a sheet with a worked portfolio frontier to edit."/>
          <button id="xlfit.template.lagrange" tag="template lagrange" label="Lagrange problem" onAction="XlfitButton"
                  size="large" imageMso="EquationInsertNew"
                  supertip="Add a sheet with a worked problem in Lagrange multipliers to edit."/>
        </group>
        <group id="xlfit.help" label="Help">
          <button id="xlfit.explain" tag="explain" label="Explain this error" onAction="XlfitButton"
                  size="large" imageMso="ErrorChecking"
                  supertip="Say why the selected cell shows an error, and what to change."/>
          <button id="xlfit.reference" tag="reference" label="Function reference" onAction="XlfitButton"
                  imageMso="Help"
                  supertip="Open a new workbook that describes every xlfit function."/>
          <button id="xlfit.repair" tag="repair" label="Repair formulas" onAction="XlfitButton"
                  imageMso="Refresh"
                  supertip="Connect this workbook's xlfit formulas to the add-in again."/>
          <button id="xlfit.check" tag="check" label="Check setup" onAction="XlfitButton"
                  imageMso="AddInManager"
                  supertip="Check the add-in and its Python, and say how to fix what is wrong."/>
        </group>
      </tab>
    </tabs>
  </ribbon>
</customUI>
